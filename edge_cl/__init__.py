"""Keep teaching an image classifier on the device where the images are."""

import os

# These libraries read their switches on import, so this comes before everything else.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"

from edge_cl.errors import EdgeCLError
from edge_cl.evaluation.inspection import Inspection
from edge_cl.evaluation.report import Evaluation, Mistake
from edge_cl.export.report import ExportReport
from edge_cl.labelling.reports import Audited, Suggestion
from edge_cl.learner import Learner
from edge_cl.model.forgetting import ForgottenImages
from edge_cl.model.predictor import Prediction
from edge_cl.model.reports import Forgotten, LessonReport, Merged, Renamed, Reviewed, Undone
from edge_cl.model.status import Status
from edge_cl.profiling.report import ProfileReport

__all__ = [
    "Audited",
    "EdgeCLError",
    "Evaluation",
    "ExportReport",
    "Forgotten",
    "ForgottenImages",
    "Inspection",
    "Learner",
    "LessonReport",
    "Merged",
    "Mistake",
    "Prediction",
    "ProfileReport",
    "Renamed",
    "Reviewed",
    "Status",
    "Suggestion",
    "Undone",
]
