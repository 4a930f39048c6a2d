"""The shapes of requests and responses, as OpenAPI shows them."""

from livetally_stream.api.schemas.annotators import (
    Agreement,
    AnnotatorDetail,
    AnnotatorPage,
    AnnotatorState,
    Qualities,
)
from livetally_stream.api.schemas.items import (
    Chances,
    ItemPage,
    ItemRegistration,
    ItemState,
    NextItems,
    Pair,
)
from livetally_stream.api.schemas.records import (
    ANNOTATIONS_BODY,
    AnnotationPage,
    Receipt,
    RecordProblem,
    Rejections,
    UploadProgress,
    UploadReceipt,
)
from livetally_stream.api.schemas.service import (
    Kinds,
    NewToken,
    Problem,
    Token,
    TokenRequest,
    Tokens,
)
from livetally_stream.api.schemas.status import ProjectStatus, Resyncs

__all__ = [
    "ANNOTATIONS_BODY",
    "Agreement",
    "AnnotationPage",
    "AnnotatorDetail",
    "AnnotatorPage",
    "AnnotatorState",
    "Chances",
    "ItemPage",
    "ItemRegistration",
    "ItemState",
    "Kinds",
    "NewToken",
    "NextItems",
    "Pair",
    "Problem",
    "ProjectStatus",
    "Qualities",
    "Receipt",
    "RecordProblem",
    "Rejections",
    "Resyncs",
    "Token",
    "TokenRequest",
    "Tokens",
    "UploadProgress",
    "UploadReceipt",
]
