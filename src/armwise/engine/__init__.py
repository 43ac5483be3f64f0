"""The compiled steps that single calls, batches and the service all run."""
