"""What the gate found, and how it came to find that."""

from pydantic import BaseModel, Field


class Agreement(BaseModel):
    """With what the unchanged access points say of the same scans. Each device counts equally."""

    scans: int
    share: float
    """On the same floor and within two radii, or with zones alone in the same zone."""
    median_m: float | None = None


class RecentVerdict(BaseModel):
    scans: int
    devices: int
    candidate_located: float
    live_located: float
    whole: Agreement | None = None
    changed_alone: Agreement | None = None
    """Of the healed survey, by only the access points that are new or have moved."""

    def __str__(self) -> str:
        found = [f"it locates {self.candidate_located:.0%} against {self.live_located:.0%}"]
        if whole := self.whole:
            found.append(f"puts {whole.share:.0%} where the unchanged access points do")
        if alone := self.changed_alone:
            found.append(f"finds {alone.share:.0%} by the changed ones alone")
        devices = f"{self.devices:,} device" + "s" * (self.devices > 1)
        clauses = ", and ".join(filter(None, [", ".join(found[:-1]), found[-1]]))
        return f"with no labels, on {self.scans:,} recent scans from {devices}, {clauses}"


class FixedTagVerdict(BaseModel):
    tags: int
    candidate_found: float
    """The share of their scans that it puts at their spots, as is the next."""
    live_found: float
    candidate_error_m: float | None = None
    live_error_m: float | None = None

    def __str__(self) -> str:
        found = (
            f"it finds {self.candidate_found:.0%} of scans against {self.live_found:.0%}"
            if self.live_error_m is None
            else f"its mean error is {self.candidate_error_m:.2f} m against"
            f" {self.live_error_m:.2f} m"
        )
        return f"at {self.tags:,} fixed tag{'s' * (self.tags > 1)}, {found}"


class Verdict(BaseModel):
    scans: int = 0
    """With labels."""
    groups: int = 0
    left_out: int = 0
    """Scans whose labels are far from both versions' answers."""
    live_error_m: float | None = None
    candidate_error_m: float | None = None
    live_zone_accuracy: float | None = None
    """In place of the errors, where the live version has zones alone, as is the next."""
    candidate_zone_accuracy: float | None = None
    recent: RecentVerdict | None = None
    fixed_tags: FixedTagVerdict | None = None
    objections: list[str] = Field(default_factory=list)
    forgetting: list[str] = Field(default_factory=list, exclude=True)
    """Those of the objections that the new labels are to blame for."""

    def refusal(self, version: str) -> str:
        objections = "; ".join(self.objections)
        return f"Version {version} is refused: {objections} (`promote --force` overrides the gate)."

    def summary(self) -> str:
        found = [self.scans and self._on_labels(), self.recent, self.fixed_tags]
        summary = "; ".join(str(one) for one in found if one)
        return summary or "it can serve the site, but there were no scans to gate on"

    def _on_labels(self) -> str:
        found = (
            f"its mean error is {self.candidate_error_m:.2f} m against {self.live_error_m:.2f} m"
            if self.live_zone_accuracy is None
            else f"{self.candidate_zone_accuracy:.1%} of its zones are right against"
            f" {self.live_zone_accuracy:.1%}"
        )
        return (
            f"on {self.scans:,} scans in {self.groups:,} groups that neither learned from, {found}"
        ) + f", leaving out {self.left_out:,} labelled far from both answers" * bool(self.left_out)
