"""Writes the reasoning parser that SGLang picks for the chat template on its standard input.

It runs in a process of its own, as importing SGLang takes 20 s and 800 MB.
"""

import json
import sys
from pathlib import Path

if __name__ == "__main__":
    from sglang.srt.parser import template_detection

    template = json.load(sys.stdin)
    is_forced, switch = template_detection.detect_reasoning_pattern(template)
    parser = template_detection.detect_reasoning_parser(template, None, switch, is_forced)
    Path(sys.argv[1]).write_text(json.dumps({"parser": parser}))
