"""How a CPU server changes SGLang, and notices that a change no longer fits."""
