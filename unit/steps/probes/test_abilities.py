"""Which errors mean that a model takes no images."""

import pytest

from graphgate.steps.probes.asking.abilities import says_it_takes_no_images


@pytest.mark.parametrize(
    "message",
    [
        "HTTP 400: Model only supports text input",
        "HTTP 400: org/model is not a multimodal model",
        "HTTP 400: At most 0 image(s) may be provided in one prompt",
        "HTTP 400: image_url is only supported by certain models",
        "HTTP 400: messages[0].content must be a string",
        "HTTP 404: No endpoints found that support image input",
        "HTTP 422: unknown variant `image_url`, expected `text`",
        "HTTP 500: image input is not supported",
    ],
)
def test_these_say_that_it_takes_none(message):
    assert says_it_takes_no_images(message)


@pytest.mark.parametrize(
    "message",
    [
        "HTTP 400: CUDA error: an illegal memory access was encountered",
        "HTTP 400: CUDA error in the vision encoder: operation not supported",
        "HTTP 400: RuntimeError: the image kernel does not support head size 72",
        "HTTP 400: Failed to load image",
        "HTTP 400: Bad Request",
        "HTTP 401: Incorrect API key",
        "HTTP 413: Request Entity Too Large",
        "HTTP 500: Something went wrong with your image. Please contact support",
    ],
)
def test_these_say_that_something_broke(message):
    assert not says_it_takes_no_images(message)
