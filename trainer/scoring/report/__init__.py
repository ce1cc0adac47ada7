"""A model's report on a survey: one self-contained page, and the same figures as JSON."""

from trainer.scoring.report.page import report_files

__all__ = ["report_files"]
