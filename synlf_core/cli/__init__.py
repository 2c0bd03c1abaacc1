"""The `synlf` command: one module a subcommand, each importing its heavy parts only when it runs."""
