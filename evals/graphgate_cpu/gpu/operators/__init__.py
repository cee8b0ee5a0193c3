"""Plain PyTorch in the place of compiled operators. Each file here adds to the one table.

None may import SGLang as it is imported, since SGLang's modules look the table up as they load.
"""
