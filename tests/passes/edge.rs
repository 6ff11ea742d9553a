//! The inputs in `tests/edge`, each of which breaks some other tool.

use std::collections::HashMap;

use spirv::Op;

use crate::common::{Sandbox, read, words};
use crate::listing::{Listing, is_change};

/// Asserts exactly which lines a pass removes and adds.
#[track_caller]
fn assert_changes(file: &str, pass: &str, expected: &[&str]) {
    let (sandbox, text) = (
        Sandbox::new(),
        String::from_utf8(read(&format!("tests/edge/{file}.spvasm"))).unwrap(),
    );
    let mut changes = Listing::new(&sandbox, "spv1.4", text.lines()).apply(pass);
    changes.retain(|line| is_change(line));
    let mut expected = expected.to_vec();
    changes.sort();
    expected.sort();
    assert_eq!(changes, expected, "{file}");
}

#[track_caller]
fn assert_member_goes(file: &str, expected: &[&[&str]]) {
    assert_changes(
        &format!("structs/{file}"),
        "remove-struct-members",
        &expected.concat(),
    );
}

const STRUCT: &[&str] = &["- %S = OpTypeStruct %u %f", "+ %S = OpTypeStruct %f"];
const CHAIN: &[&str] = &[
    "- %p = OpAccessChain %pf %v %c1",
    "+ %p = OpAccessChain %pf %v %c0",
];
const INDEX: &[&str] = &["- %c1 = OpConstant %u 1"];
const OFFSETS: &[&str] = &[
    "- OpMemberDecorate %S 0 Offset 0",
    "- OpMemberDecorate %S 1 Offset 4",
    "+ OpMemberDecorate %S 0 Offset 4",
];

#[test]
fn indices_follow_their_member() {
    assert_member_goes("plain", &[STRUCT, CHAIN, INDEX]);
    let chain = [
        "- %p = OpPtrAccessChain %pf %v %c0 %c1",
        "+ %p = OpPtrAccessChain %pf %v %c0 %c0",
    ];
    assert_member_goes("ptr-access-chain", &[STRUCT, OFFSETS, &chain, INDEX]);
    let buffer = ["- %S = OpTypeStruct %u %ra", "+ %S = OpTypeStruct %ra"];
    let length = [
        "- %n = OpArrayLength %u %v 1",
        "+ %n = OpArrayLength %u %v 0",
    ];
    assert_member_goes("array-length", &[&buffer, OFFSETS, &length]);
}

#[test]
fn names_and_decorations_follow_their_member() {
    for (file, start, end) in [
        ("member-name", "OpMemberName", r#" "b""#),
        (
            "member-decorate-string",
            "OpMemberDecorateString",
            r#" UserSemantic "b""#,
        ),
        ("group-member-decorate", "OpGroupMemberDecorate %g", ""),
    ] {
        let (old, new) = (
            format!("- {start} %S 1{end}"),
            format!("+ {start} %S 0{end}"),
        );
        assert_member_goes(file, &[STRUCT, CHAIN, INDEX, &[&old, &new]]);
    }
}

#[test]
fn specialization_constants_follow_their_struct() {
    let composite = [
        "- %k = OpSpecConstantComposite %S %c0 %f1",
        "+ %k = OpSpecConstantComposite %S %f1",
    ];
    assert_member_goes(
        "spec-constant-composite",
        &[STRUCT, CHAIN, INDEX, &composite],
    );
    let extract = [
        "- %k = OpConstantComposite %S %c0 %f1",
        "+ %k = OpConstantComposite %S %f1",
        "- %e = OpSpecConstantOp %f CompositeExtract %k 1",
        "+ %e = OpSpecConstantOp %f CompositeExtract %k 0",
    ];
    assert_member_goes("spec-constant-extract", &[STRUCT, CHAIN, INDEX, &extract]);
}

#[test]
fn a_member_stays_where_an_instruction_or_a_copy_needs_it() {
    assert_member_goes("add-carry", &[]);
    assert_member_goes("copy-logical", &[]);
}

/// The words are read here because older tools can neither show nor validate this module.
#[test]
fn untyped_indices_follow_their_member() {
    let sandbox = Sandbox::new();
    sandbox.write("in.spv", read("tests/edge/structs/untyped.spv"));
    sandbox
        .run("apply in.spv -o out.spv --pass remove-struct-members")
        .succeeds();
    assert_eq!(
        sandbox.is_valid("out.spv", "spv1.4"),
        sandbox.is_valid("in.spv", "spv1.4")
    );

    let module = words(&sandbox.read("out.spv"));
    let (mut rest, mut constants, mut paths) = (&module[5..], HashMap::new(), Vec::new());
    while let Some(first) = rest.first() {
        let (inst, op) = (
            rest.split_off(..*first as usize >> 16).unwrap(),
            Op::from_u32(first & 0xffff).unwrap(),
        );
        match op {
            Op::TypeStruct => assert_eq!(inst[2..].len(), 1),
            Op::Constant => _ = constants.insert(inst[2], inst[3]),
            Op::UntypedAccessChainKHR
            | Op::UntypedInBoundsAccessChainKHR
            | Op::UntypedPtrAccessChainKHR
            | Op::UntypedInBoundsPtrAccessChainKHR => {
                paths.push(inst[5..].iter().map(|id| constants[id]).collect())
            }
            Op::UntypedArrayLengthKHR => paths.push(inst[5..].to_vec()),
            _ => {}
        }
    }
    assert_eq!(paths, [&[0, 1][..], &[0, 1], &[0, 0, 1], &[0, 0, 1], &[0]]);
}

#[test]
fn an_array_of_samplers_becomes_the_one_that_is_used() {
    let changes = [
        r#"- OpEntryPoint GLCompute %main "main" %v"#,
        r#"+ OpEntryPoint GLCompute %main "main" %new1"#,
        "- OpDecorate %v DescriptorSet 0",
        "- OpDecorate %v Binding 0",
        "+ OpDecorate %new1 DescriptorSet 0",
        "+ OpDecorate %new1 Binding 1",
        "- %c1 = OpConstant %u 1",
        "- %c2 = OpConstant %u 2",
        "- %A = OpTypeArray %sm %c2",
        "- %pA = OpTypePointer UniformConstant %A",
        "- %v = OpVariable %pA UniformConstant",
        "+ %new1 = OpVariable %ps UniformConstant",
        "- %p = OpAccessChain %ps %v %c1",
        "- %s = OpLoad %sm %p",
        "+ %s = OpLoad %sm %new1",
    ];
    assert_changes("descriptors/plain", "split-descriptors", &changes);
}

#[test]
fn descriptors_stay_whole_where_a_binding_is_unknown_or_taken() {
    for file in [
        "spec-constant-length",
        "spec-constant-index",
        "binding-taken",
    ] {
        assert_changes(&format!("descriptors/{file}"), "split-descriptors", &[]);
    }
}

#[test]
fn a_switch_compares_all_64_bits() {
    let changes = [
        "- %c1 = OpConstant %u 1",
        "- %L = OpTypeInt 64 0",
        "- %k = OpConstant %L 4294967297",
        "- OpSelectionMerge %m None",
        "- OpSwitch %k %d 1 %a",
        "+ OpBranch %d",
        "- %a = OpLabel",
        "- OpBranch %m",
        "- %r = OpPhi %u %c1 %a %c2 %d",
        "- OpStore %o %r",
        "+ OpStore %o %c2",
    ];
    assert_changes("switch-64-bit", "ccp", &changes);
}

#[test]
fn a_workgroup_size_is_no_coordinate_that_a_longer_vector_could_serve() {
    assert_changes("workgroup-size", "reuse-types", &[]);
}
