"""The model behind the policy `auto`. docs/auto.md explains how the parts fit."""
