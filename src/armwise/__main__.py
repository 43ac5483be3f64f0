from armwise.cli import main

main()
