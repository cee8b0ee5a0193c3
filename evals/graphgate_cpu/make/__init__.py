"""Makes twins. Importing this package loads neither torch nor transformers; its modules do."""
