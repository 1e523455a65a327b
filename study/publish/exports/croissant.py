"""A Hub dataset's description in Croissant 1.0, the metadata that dataset tracks and search engines ask for."""

from typing import Any

from analysis.wording import listed
from study.config.rules import Rules
from study.publish.exports.card import Facts
from study.publish.exports.schema import IMAGE, Kind

_TERMS = (
    *("citeAs", "column", "equivalentProperty", "extract", "field", "fileObject", "fileProperty", "fileSet", "format"),
    *("includes", "isLiveDataset", "jsonPath", "key", "md5", "parentField", "path", "recordSet", "references", "regex"),
    *("repeated", "replace", "samplingRate", "separator", "source", "subField", "transform"),
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "dct": "http://purl.org/dc/terms/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
} | {term: f"cr:{term}" for term in _TERMS}


def croissant(facts: Facts) -> dict[str, Any]:
    study = facts.contents.study
    asked = "The questions were:" if len(study.rules.asked) > 1 else "The question was:"
    return {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": study.slug,
        "description": f"{facts.headline} {asked} {' '.join(each.question for each in study.rules.asked)}",
        **_credit(study.rules),
        "datePublished": facts.updated,
        "version": "1.0.0",
        "keywords": [
            "text-to-image",
            "pairwise preferences" if "left" in facts.tables["votes"] else "human evaluation",
        ],
        "distribution": [
            {
                "@type": "cr:FileSet",
                "@id": f"{table}-files",
                "name": f"{table}-files",
                "encodingFormat": "application/x-parquet",
                "includes": f"{table}/*.parquet",
            }
            for table in facts.tables
        ],
        "recordSet": [
            {
                "@type": "cr:RecordSet",
                "@id": table,
                "name": table,
                "field": [_field(table, column, *about) for column, about in columns.items()],
            }
            for table, columns in facts.tables.items()
        ],
    }


def _credit(rules: Rules) -> dict[str, Any]:
    creator = {"@type": "sc:Organization", "name": rules.creator} if rules.creator else None
    return {
        key: value for key, value in {"license": rules.license, "url": rules.url, "creator": creator}.items() if value
    }


def unstated(rules: Rules) -> list[str]:
    """A note on the properties that Croissant requires, and that only the researcher can give."""
    lacking = [key for key in ("license", "url", "creator") if not getattr(rules, key)]
    note = "croissant.json lacks the {} that its format requires. Add that to the study's settings before you publish."
    return [note.format(listed(lacking))] if lacking else []


def _field(table: str, column: str, kind: Kind, description: str) -> dict[str, Any]:
    source = {"fileSet": {"@id": f"{table}-files"}, "extract": {"column": column}}
    return {
        "@type": "cr:Field",
        "@id": f"{table}/{column}",
        "name": column,
        "description": description,
        "dataType": kind.croissant,
        "source": source | ({"transform": {"jsonPath": "bytes"}} if kind is IMAGE else {}),
    }
