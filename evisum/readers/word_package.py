"""Opens the ZIP package of a DOCX file, and parses its XML parts on demand."""

import io
import posixpath
import zipfile
from urllib.parse import unquote

from lxml import etree

from evisum.readers.source import MAX_FILE_BYTES
from evisum_core.errors import InputError

_MAX_XML_BYTES = 200_000_000


class WordPackage:
    """The main part, and the parts that it refers to. Like Word, it ignores a relationship whose target is missing."""

    def __init__(self, data: bytes, label: str) -> None:
        self._archive = zipfile.ZipFile(io.BytesIO(data))
        self._label = label
        self._parsed_bytes = 0
        members = self._archive.infolist()
        self._members = {unquote(member.filename).replace("\\", "/").lower(): member for member in members}
        if any(member.flag_bits & 1 for member in members):
            raise InputError(f"{label} is an encrypted archive")
        if not any(name.startswith("word/") for name in self._members):
            raise InputError(f"{label} is an archive or an Office file other than DOCX, which is not read")
        xml_bytes = sum(member.file_size for name, member in self._members.items() if name.endswith(".xml"))
        self._check_size(xml_bytes, sum(member.file_size for member in members))
        main_name = self._read_relationships("")["officeDocument"][0]
        self.main_part = self.parse_part(main_name)
        self.related_names = self._read_relationships(main_name)  # Part names by relationship type.

    def parse_related_part(self, relationship_type: str) -> etree._Element:
        """Returns the first part of `relationship_type`, or an empty element if there is none."""
        names = self.related_names.get(relationship_type)
        return self.parse_part(names[0]) if names else etree.Element(relationship_type)

    def parse_part(self, name: str) -> etree._Element:
        """Returns the part's tree with no namespaces in its tags, which differ in strict and transitional OOXML."""
        self._parsed_bytes += self._members[name].file_size
        self._check_size(self._parsed_bytes, self._parsed_bytes)
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        root = etree.fromstring(self._archive.read(self._members[name]), parser)
        etree.strip_elements(root, etree.Entity, with_tail=False)
        for element in root.iter():
            element.tag = element.tag.rpartition("}")[2]
        return root

    def _read_relationships(self, source_name: str) -> dict[str, list[str]]:
        directory, file_name = posixpath.split(source_name)
        name = posixpath.join(directory, "_rels", f"{file_name}.rels")
        targets: dict[str, list[str]] = {}
        for relationship in self.parse_part(name) if name in self._members else ():
            path = unquote(relationship.get("Target", "")).replace("\\", "/").lower()
            target = posixpath.normpath(posixpath.join("/", directory, path)).lstrip("/")
            if target in self._members and relationship.get("TargetMode") != "External":
                targets.setdefault(relationship.get("Type", "").rpartition("/")[2], []).append(target)
        return targets

    def _check_size(self, xml_bytes: int, total_bytes: int) -> None:
        if xml_bytes > _MAX_XML_BYTES or total_bytes > MAX_FILE_BYTES:
            limits = f"{_MAX_XML_BYTES // 10**6} MB of XML and {MAX_FILE_BYTES // 10**6} MB in all"
            raise InputError(f"{self._label} unpacks to more than the limit of {limits}")


def get_attribute(element: etree._Element | None, name: str = "val", default: str = "") -> str:
    """Returns the attribute of `element` whose local name is `name`."""
    for key, value in () if element is None else element.items():
        if key.rpartition("}")[2] == name:
            return str(value)
    return default


def is_enabled(value: str | None) -> bool:
    """Interprets an on/off property, which is on if it is present with no value."""
    return value not in (None, "0", "false", "off")
