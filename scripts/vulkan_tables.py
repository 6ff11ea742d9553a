#!/usr/bin/env python3
"""Writes the tables in src/vulkan/registry/ from the Vulkan registry and the SPIR-V grammar.

vk.xml is in Khronos's Vulkan-Headers, and spirv.core.grammar.json in its SPIRV-Headers.
"""

import argparse
import json
import re
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

# As in src/vulkan/offer.rs. What later versions took in is reached through its extension.
NEWEST_MINOR = 3

# An extension that adds to one of these can be part of a recorded pipeline.
PIPELINE_ENUMS = {
    "VkDescriptorSetLayoutCreateFlagBits",
    "VkDescriptorType",
    "VkDynamicState",
    "VkPipelineCreateFlagBits",
    "VkPipelineShaderStageCreateFlagBits",
    "VkSamplerAddressMode",
    "VkSamplerCreateFlagBits",
}
PIPELINE_STRUCTS = re.compile(
    r"Vk(\w+PipelineCreateInfo\w*|Pipeline\w+(State|Stage)CreateInfo|SamplerCreateInfo|DescriptorSetLayoutCreateInfo"
    r"|RenderPassCreateInfo2?|Subpass(Description|Dependency)2|Attachment(Description|Reference)2)"
)

ALSO_WANTED = {
    "VK_EXT_depth_range_unrestricted",
    "VK_EXT_image_robustness",
    "VK_EXT_load_store_op_none",
    "VK_EXT_primitive_topology_list_restart",
    "VK_EXT_robustness2",
    "VK_EXT_scalar_block_layout",
    "VK_KHR_driver_properties",
    "VK_KHR_maintenance4",
    "VK_KHR_maintenance8",
    "VK_KHR_maintenance9",
    "VK_KHR_portability_subset",
    "VK_KHR_shader_subgroup_extended_types",
    "VK_KHR_uniform_buffer_standard_layout",
}

# Fossilize records the features of these. As src/vulkan/application.rs says, only an archive turns them on.
RECORDED = {
    "VK_EXT_image_2d_view_of_3d",
    "VK_EXT_primitives_generated_query",
    "VK_EXT_shader_object",
}

# The first may not be enabled beside its successor. The others change how a driver compiles any shader.
UNWANTED = {
    "VK_EXT_buffer_device_address",
    "VK_EXT_device_generated_commands",
    "VK_NV_device_generated_commands",
    "VK_NV_device_generated_commands_compute",
}


def children(element: Element, path: str) -> list[Element]:
    """Without what is only for other APIs, such as Vulkan SC."""
    return [child for child in element.findall(path) if "vulkan" in child.get("api", "vulkan").split(",")]


def minor_of(name: str) -> int | None:
    """Of a core version such as VK_VERSION_1_2, or of one of its parts."""
    found = re.fullmatch(r"VK_(?:[A-Z]+_)?VERSION_1_(\d)", name)
    return int(found[1]) if found else None


def quoted(text: str) -> str:
    return json.dumps(text)


class Registry:
    def __init__(self, path: Path) -> None:
        self.root = ElementTree.parse(path).getroot()
        self.structs = {s.attrib["name"]: s for s in children(self.root, "types/type[@category='struct']")}
        self.versions = children(self.root, "feature")
        self.extensions = {
            extension.attrib["name"]: extension
            for extension in self.root.findall("extensions/extension")
            if "vulkan" in extension.attrib["supported"].split(",")
        }

    def header_version(self) -> str:
        defines = children(self.root, "types/type[name='VK_HEADER_VERSION']")
        return "".join(defines[0].itertext()).split()[-1]

    def structs_of(self, owner: Element) -> list[str]:
        """Of a version or an extension, each under its newest name."""
        names = (item.attrib["name"] for item in owner.findall("require/type"))
        return [self.structs[name].get("alias", name) for name in names if name in self.structs]

    def extended_by(self, struct: str) -> list[str]:
        return self.structs[struct].get("structextends", "").split(",")

    def is_about_pipelines(self, extension: Element) -> bool:
        enums = {item.get("extends") for item in extension.findall("require/enum")}
        bases = (base for struct in self.structs_of(extension) for base in self.extended_by(struct))
        return bool(enums & PIPELINE_ENUMS) or any(PIPELINE_STRUCTS.fullmatch(base) for base in bases)

    def with_dependencies(self, name: str) -> set[str] | None:
        """The device extensions to enable for this one, or None if it needs a window system."""
        extension = self.extensions.get(name)
        if extension is None or name in UNWANTED:
            return set()
        if extension.get("type") == "instance":
            return set() if minor_of(extension.get("promotedto", "")) == 1 else None
        found = {name}
        for other in re.findall(r"\w+", extension.get("depends", "")):
            more = self.with_dependencies(other)
            if more is None:
                return None
            found |= more
        return found

    def wanted_extensions(self) -> dict[str, list[str]]:
        """Each with those that depend on it, or with none if it is wanted for its own sake."""
        wanted = ALSO_WANTED | RECORDED
        for enable in self.root.findall("spirvextensions/*/enable") + self.root.findall("spirvcapabilities/*/enable"):
            wanted.update(enable.get("extension", enable.get("requires", "")).split(","))
        for name, extension in self.extensions.items():
            if self.is_about_pipelines(extension) and "platform" not in extension.attrib:
                wanted.add(name)
        dependents: dict[str, list[str]] = {}
        for name in sorted(wanted):
            for needed in self.with_dependencies(name) or ():
                dependents.setdefault(needed, []).append(name)
        return {name: [] if name in wanted else dependents[name] for name in sorted(dependents)}

    def structure_types(self) -> dict[str, int]:
        core = self.root.findall("enums[@name='VkStructureType']/enum")
        values = {item.attrib["name"]: int(item.attrib["value"]) for item in core}
        for owner in self.versions + list(self.extensions.values()):
            for item in owner.findall("require/enum[@extends='VkStructureType']"):
                if "offset" in item.attrib:
                    number = int(item.get("extnumber", owner.attrib["number"]))
                    values[item.attrib["name"]] = 1_000_000_000 + (number - 1) * 1000 + int(item.attrib["offset"])
                elif "value" in item.attrib:
                    values[item.attrib["name"]] = int(item.attrib["value"])
        return values


def extension_rows(registry: Registry) -> list[str]:
    rows = []
    for name, dependents in registry.wanted_extensions().items():
        extension = registry.extensions[name]
        sources = [name]
        while successor := registry.extensions.get(sources[-1], Element("")).get("promotedto"):
            sources.append(successor)
        rows.append(f"({extension.attrib['number']}, {quoted(','.join(sources))}, {quoted(','.join(dependents))})")
    return rows


def feature_rows(registry: Registry) -> list[str]:
    sources: dict[str, list[str]] = {}
    taken_in: dict[str, int] = {}
    for version in registry.versions:
        minor = minor_of(version.attrib["name"])
        if minor is not None and minor <= NEWEST_MINOR:
            for struct in registry.structs_of(version):
                sources[struct] = [f"VK_VERSION_1_{minor}"]
                # From Vulkan 1.2 on, one struct speaks for all features of a version.
                if not re.fullmatch(r"VkPhysicalDeviceVulkan1\dFeatures", struct):
                    taken_in[struct] = max(minor, 2)
    for name in registry.wanted_extensions():
        for struct in registry.structs_of(registry.extensions[name]):
            sources.setdefault(struct, []).append(name)

    types = registry.structure_types()
    rows = []
    for struct in sorted(sources):
        if "VkPhysicalDeviceFeatures2" not in registry.extended_by(struct):
            continue
        header, _, *members = children(registry.structs[struct], "member")
        assert all(member.findtext("type") == "VkBool32" for member in members), struct
        names = " ".join(member.findtext("name", "") for member in members)
        until = f"Some({taken_in[struct]})" if struct in taken_in else "None"
        known_with = quoted(",".join(dict.fromkeys(sources[struct])))
        rows.append(f"({types[header.attrib['values']]}, {known_with}, {until}, {quoted(names)})")
    return rows


def spirv_extension_rows(registry: Registry) -> list[str]:
    rows = []
    for item in registry.root.findall("spirvextensions/*"):
        sources = ",".join(enable.get("version", enable.get("extension", "")) for enable in item)
        rows.append(f"({quoted(item.attrib['name'])}, {quoted(sources)})")
    return sorted(rows)


def capability_rows(registry: Registry, grammar: Path) -> list[str]:
    kinds = json.loads(grammar.read_text())["operand_kinds"]
    enumerants = next(kind for kind in kinds if kind["kind"] == "Capability")["enumerants"]
    numbers = {name: item["value"] for item in enumerants for name in [item["enumerant"], *item.get("aliases", [])]}
    ways: dict[int, list[str]] = {}
    for item in registry.root.findall("spirvcapabilities/*"):
        # A vendor may register a capability with Vulkan before SPIR-V has a number for it.
        if item.attrib["name"] not in numbers:
            continue
        for enable in item:
            flag = enable.get("feature", enable.get("member", ""))
            if enable.get("value", "VK_TRUE") != "VK_TRUE":
                flag = enable.attrib["value"]
            sources = enable.get("requires", enable.get("version", enable.get("extension", "")))
            ways.setdefault(numbers[item.attrib["name"]], []).append(f"({quoted(flag)}, {quoted(sources)})")
    return [f"({number}, &[{', '.join(dict.fromkeys(ways[number]))}])" for number in sorted(ways)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("registry", type=Path, help="vk.xml")
    parser.add_argument("grammar", type=Path, help="spirv.core.grammar.json")
    args = parser.parse_args()
    registry = Registry(args.registry)
    core = [member.findtext("name", "") for member in registry.structs["VkPhysicalDeviceFeatures"].findall("member")]
    tables = {
        "capabilities": capability_rows(registry, args.grammar),
        "core_features": [quoted(name) for name in core],
        "extensions": extension_rows(registry),
        "features": feature_rows(registry),
        "spirv_extensions": spirv_extension_rows(registry),
    }
    folder = Path(__file__).resolve().parent.parent / "src/vulkan/registry"
    for name, rows in tables.items():
        head = (
            f"// Written by scripts/vulkan_tables.py from the Vulkan registry, version {registry.header_version()}.\n"
            "// The registry is copyright The Khronos Group Inc., under Apache-2.0 OR MIT.\n"
        )
        (folder / f"{name}.in").write_text(head + "&[\n" + "".join(f"    {row},\n" for row in rows) + "]\n")


if __name__ == "__main__":
    main()
