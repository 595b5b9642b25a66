"""Who brought a package: our layers, or the vendor's image under them."""

from collections.abc import Sequence

from pinwright.inventory.model import Inventory, Package
from pinwright.vulns.coverage import release_of
from pinwright.vulns.model import Origin


class Origins:
    """Goes by the layers that the image marks as its base, and by the vendor's own list of packages."""

    def __init__(self, inventory: Inventory, vendor: Inventory | None) -> None:
        digests, count = [layer.digest for layer in inventory.image.layers], inventory.image.base_layers
        self._known = count is not None or vendor is not None
        self._layers = set(digests[:count]) - set(digests[count:]) if count else set()
        self._releases = set(map(release_of, vendor.packages)) if vendor else set()

    def of(self, copies: Sequence[Package]) -> Origin:
        """One copy of ours makes it ours, since a newer vendor image would not end it."""
        if not self._known:
            return Origin.UNKNOWN
        theirs = (copy.layer in self._layers or release_of(copy) in self._releases for copy in copies)
        return Origin.VENDOR if all(theirs) else Origin.OURS
