def import_all():
    """Import nothing, as the scripted server has no slow packages."""
