"""OCRBench's rule (Liu et al., 2024): a reply is right if it contains any of the known answers."""

import json

KIND, FORMULA = "ocr", "ocr-formula"
_FORMULAS = "HME100k"  # its handwritten formulas, in which case counts and spaces do not


def rule_for(dataset: object) -> str:
    return FORMULA if dataset == _FORMULAS else KIND


def expected(answers: list[str]) -> str:
    return json.dumps(answers, ensure_ascii=False)


def is_right(rule: str, reply: str, known: str) -> bool:
    def plain(text: str) -> str:
        text = text.strip().replace("\n", " ")
        return text.replace(" ", "") if rule == FORMULA else text.lower()

    return any(plain(answer) in plain(reply) for answer in json.loads(known))
