def rerun_test() -> None:
    """x"""
