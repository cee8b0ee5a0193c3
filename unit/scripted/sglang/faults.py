"""The faults of the field reports, as changes to what the scripted model sees."""

import bisect
import zlib

from sglang.model import IMAGE_TOKENS, look

REPLAY_WINDOW = 128


class Faults:
    def __init__(self, name, args):
        self.name, self.args = name, args
        self.by_text, self.by_salt, self.in_flight = {}, {}, []
        self.windows_kept = set()
        self.saw_large = self.was_odd = False

    def seen(self, prompt, body):
        """The images that reach the model. None means that its output is garbage."""
        urls, salt = prompt.urls, body.get("cache_salt")
        earlier = self.by_salt.setdefault(salt, [])
        earlier.append(prompt)
        prompt.cached = 0 if self.name == "no-hits" else self._cached(prompt, earlier[:-1])
        if prompt.cached and not self._has_the_window(prompt.cached, earlier[:-1], salt):
            prompt.cached = 0
        match self.name:
            case "short-hits":
                prompt.cached = min(prompt.cached, 128)
            case "cache-key" if urls:
                return self.by_text.setdefault((salt, prompt.text, len(urls)), urls)
            case "page-key" if urls and prompt.tokens > self.args.page_size:
                return self.by_text.setdefault((salt, prompt.text, len(urls)), urls)
            case "short-hash":
                return [
                    self.by_text.setdefault(zlib.crc32(url.encode()) % 2**16, url) for url in urls
                ]
            case "bgr" if urls and (colour := look(urls[0])[0]) in (("RED",), ("BLUE",)):
                from sglang import sight

                other = "blue" if colour == ("RED",) else "red"
                return [sight.plain_image(other)]
            case "swap":
                return urls[::-1]
            case "prefix" if len(earlier) > 1 and len(urls) > 1:
                return urls[::-1]
            case "stale-hit" if prompt in earlier[:-1] and urls and len(earlier) == 2:
                return None
            case "leak" if urls and (
                others := [p for p in self.in_flight if p.urls and p is not prompt]
            ):
                return others[0].urls
            case "after-large" if urls:
                small = look(urls[0])[1] == (224, 224)
                self.saw_large |= look(urls[0])[1][0] > 1000
                return None if small and self.saw_large and len(urls) == 1 else urls
        return None if self._garbles(prompt, body) else urls

    def is_upset_by(self, prompt, fault):
        """By an image that is over twice as wide as it is high, and no probe's but `traffic`'s."""
        sights = map(look, prompt.urls if self.name == fault else ())
        return any(not words and width > 2 * height for words, (width, height) in sights)

    def _cached(self, prompt, earlier):
        """Whole pages, up to the first image that differs. Decoder replay redoes a window."""
        shared = 0
        for other in earlier:
            pairs = zip(prompt.image_starts, prompt.urls, other.urls, strict=False)
            differs = next((start for start, ours, theirs in pairs if ours != theirs), None)
            shared = max(shared, differs or min(prompt.tokens, other.tokens) - 1)
        if self.args.enable_decoder_swa_bounded_replay:
            shared = min(shared, max(0, prompt.tokens - REPLAY_WINDOW))
        return shared - shared % (self.args.page_size or 1)

    def _has_the_window(self, hit, earlier, salt):
        """A pool of sliding windows keeps a prompt's last one, and one where a hit once failed."""
        if not (window := getattr(self.args, "sliding_window", None)):
            return True
        page = self.args.page_size or 1
        freed = (min(other.tokens for other in earlier) - max(window, page)) // page * page
        was_kept = (salt, hit) in self.windows_kept
        self.windows_kept.add((salt, hit))
        return was_kept or freed <= max(0, hit + 1 - window)

    def _garbles(self, prompt, body):
        chunk = self.args.chunked_prefill_size or 4096
        match self.name:
            case "blind":
                return bool(prompt.urls)
            case "jpeg":
                return any(url.startswith("data:image/jpeg") for url in prompt.urls)
            case "mixed-batch":
                return prompt.urls and any(not other.urls for other in self.in_flight)
            case "crowd":
                return prompt.urls and len(self.in_flight) > 8
            case "chunk":
                return any(
                    s // chunk != (s + IMAGE_TOKENS - 1) // chunk for s in prompt.image_starts
                )
            case "bucket":
                buckets = self.args.cuda_graph_bs_prefill
                return (
                    prompt.urls and bisect.bisect_left(buckets, prompt.tokens) == len(buckets) - 1
                )
            case "window":
                return any(prompt.tokens - start > 256 for start in prompt.image_starts)
            case "second-turn":
                return prompt.turns > 1 and prompt.cached
            case "long-prompt":
                return prompt.tokens > 16_000
            case "odd-shape":
                return self.is_upset_by(prompt, "odd-shape")
            case "odd-hit":
                return prompt.cached and self.is_upset_by(prompt, "odd-hit")
            case "odd-once" if self.is_upset_by(prompt, "odd-once") and not self.was_odd:
                self.was_odd = True
                return True
            case "rank-1":
                return body.get("routed_dp_rank") == 1
        return False
