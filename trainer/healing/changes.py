"""What one healing changed. The API reads this too, so it needs no heavy library."""

from pydantic import BaseModel, Field


class AccessPointChanges(BaseModel):
    gone: list[str] = Field(default_factory=list)
    new: list[str] = Field(default_factory=list)
    moved: list[str] = Field(default_factory=list)
    replaced: dict[str, str] = Field(default_factory=dict)
    """By each old name, the new one that hangs there. Neither is among the gone or the new."""
    surveyed_scans: int = 0
    """Those whose readings changed."""
    recent_scans: int = 0
    """Those that it went by."""

    def __bool__(self) -> bool:
        return bool(self.gone or self.new or self.moved or self.replaced)

    def __str__(self) -> str:
        """With no address, since it ends up in logs."""
        kinds = {kind: len(getattr(self, kind)) for kind in ("replaced", "new", "moved", "gone")}
        counts = ", ".join(f"{count:,} {kind}" for kind, count in kinds.items() if count)
        return f"access points: {counts or 'no change'}"
