from itertools import count

import pytest
from support.images import write_layout

from pinwright.scan.load import scan_image


@pytest.fixture
def scan(tmp_path):
    """Scans an image made of these layers."""
    numbers = count()
    return lambda *layers, **options: scan_image(
        str(write_layout(tmp_path / f"i{next(numbers)}", layers, **options))
    )
