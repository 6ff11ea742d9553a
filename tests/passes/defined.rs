//! Each promise of `--keep-defined`: some candidate breaks it without the flag, and none with it.
//! The inputs are in `defined/`.

use regex::Regex;

use crate::common::{Sandbox, read};
use crate::listing::Listing;

fn has(text: &str, pattern: &str) -> bool {
    Regex::new(&format!("(?m){pattern}"))
        .unwrap()
        .is_match(text)
}

/// The test wants a line for each pattern in `needs`, and none for one that starts with `!`.
/// `is_harmed` sees each candidate's assembly.
#[track_caller]
fn assert_kept(input: &str, needs: &[&str], is_harmed: impl Fn(&str) -> bool) {
    let (sandbox, text) = (
        Sandbox::new(),
        read(&format!("tests/passes/defined/{input}.spvasm")),
    );
    let input = Listing::new(
        &sandbox,
        "vulkan1.1",
        str::from_utf8(&text).unwrap().lines(),
    );
    let grep = |need: &&str| match need.strip_prefix('!') {
        Some(pattern) => format!(r#" && ! echo "$text" | grep -q '{pattern}'"#),
        None => format!(r#" && echo "$text" | grep -q '{need}'"#),
    };
    let greps: String = needs.iter().map(grep).collect();
    sandbox.script("test.sh", &format!(r#"text=$("$DIS" "$1"){greps}"#));
    let harmed = |folder: &str, options: &str| {
        std::fs::create_dir(sandbox.path(folder)).unwrap();
        let keep = format!("--skip-pass renumber-ids --temp-file-prefix {folder}/");
        sandbox
            .run(&format!(
                "in.spv -o out.spv -j1 {keep} {options} -- ./test.sh"
            ))
            .succeeds();
        assert!(
            input.valid_size("out.spv") < input.valid_size("in.spv"),
            "nothing was reduced"
        );
        let texts = sandbox
            .list(folder)
            .into_iter()
            .map(|name| input.disassemble(&format!("{folder}/{name}")));
        texts
            .map(|lines| lines.join("\n"))
            .find(|text| is_harmed(text))
    };
    assert!(
        harmed("free", "").is_some(),
        "no candidate is harmed even without the flag"
    );
    if let Some(text) = harmed("kept", "--keep-defined") {
        panic!("this candidate is harmed:\n{text}");
    }
}

#[test]
fn no_undef_comes_in() {
    assert_kept("arithmetic", &["OpUDiv"], |text| has(text, "OpUndef"));
}

#[test]
fn no_pointer_becomes_null_or_undefined() {
    assert_kept("pointer", &["Aligned"], |text| {
        has(text, "(OpConstantNull|OpUndef) %ptr")
    });
}

#[test]
fn no_divisor_can_become_zero() {
    assert_kept("arithmetic", &["OpUDiv"], |text| {
        has(text, r"OpUDiv \S+ \S+ (%x|%uint_0|%undef_uint|%new\d+)$")
    });
}

#[test]
fn no_shift_can_become_too_large() {
    let needs = ["OpShiftLeftLogical .* %[0-9]*$", "OpLoad"];
    assert_kept("arithmetic", &needs, |text| {
        has(text, r"OpShiftLeftLogical \S+ \S+ (%x|%odd|%quotient)$")
    });
}

#[test]
fn a_variable_that_is_read_keeps_its_value() {
    assert_kept("variable", &["Volatile"], |text| {
        has(text, "OpLoad %uint %v") && has(text, "%v = .* Function$") && !has(text, "OpStore %v ")
    });
}

#[test]
fn an_index_keeps_its_mask() {
    assert_kept("masked", &["OpAccessChain", "Volatile", "Input"], |text| {
        has(text, "%table %x$")
    });
}

#[test]
fn an_array_stays_as_long_as_its_indices_need() {
    let can_reach = |text: &str, index: u32| {
        let is_masked_to = has(text, &format!("%i = .* %x %uint_[{index}-9]$"));
        has(text, "%table %x$") || (has(text, "%table %i$") && is_masked_to)
    };
    let needs = [
        "Volatile",
        "OpTypeArray",
        "OpAccessChain .* %[0-9]*$",
        "!OpUndef",
        "!OpConstantNull %uint",
    ];
    assert_kept("masked", &needs, |text| {
        let is_as_long = |length: u32| has(text, &format!("OpTypeArray %uint %uint_{length}$"));
        (1..4).any(|length| is_as_long(length) && can_reach(text, length))
    });
}

#[test]
fn an_index_keeps_the_test_that_guards_it() {
    let is_guarded = |text: &str| {
        has(text, "OpULessThan %bool %x %uint_4") && has(text, "OpBranchConditional %fits")
    };
    assert_kept("guarded", &["OpAccessChain"], |text| {
        has(text, "%table %x$") && !is_guarded(text)
    });
}

#[test]
fn a_loop_keeps_its_exit_and_its_counter() {
    let is_harmed = |text: &str| {
        let is_below_4 = has(text, "OpULessThan %bool .* %uint_4")
            && has(text, "OpBranchConditional %more %head");
        has(
            text,
            "OpLoopMerge .*\nOpBranch(Conditional (%true|%undef_bool))? %head",
        ) || (is_below_4 && !has(text, r"%next = OpIAdd %uint %i %uint_[1-9]"))
    };
    assert_kept("loop", &["OpLoopMerge", "OpPhi"], is_harmed);
}

#[test]
fn an_output_stays_written() {
    assert_kept("arithmetic", &["OpUDiv"], |text| !has(text, "OpStore %out"));
}

#[test]
fn a_barrier_stays_between_a_write_and_a_read() {
    let is_harmed = |text: &str| {
        has(text, "OpAtomicStore") && has(text, "OpLoad") && !has(text, "OpControlBarrier")
    };
    assert_kept("shared", &["OpAtomicStore", "OpLoad"], is_harmed);
}

#[test]
fn a_barrier_stays_between_two_writes_to_a_buffer() {
    let races = |text: &str| {
        ["LocalSize 2", "OpStore %mine", "OpStore %theirs"]
            .iter()
            .all(|line| has(text, line))
    };
    let needs = ["LocalSize 2", "OpStore .* %uint_1$", "OpStore .* %uint_2$"];
    assert_kept("buffer", &needs, |text| {
        races(text) && !has(text, "OpControlBarrier")
    });
}

#[test]
fn a_call_that_discards_stays_where_nothing_is_written() {
    let is_harmed = |text: &str| has(text, "OpBranchConditional %ok") && !has(text, "OpKill");
    assert_kept(
        "discard",
        &["OpULessThan", "OpBranchConditional", "OpStore"],
        is_harmed,
    );
}

#[test]
fn a_counter_that_can_step_over_its_bound_is_no_exit() {
    let is_harmed = |text: &str| {
        has(text, "OpIAdd %uint %i %uint_2$")
            && has(text, "%i %uint_4294967295")
            && has(text, "OpLoopMerge")
            && !has(text, "OpBranchConditional %enough")
    };
    assert_kept(
        "wrapping",
        &["OpLoopMerge", "OpIAdd .* %uint_2$", "OpULessThan"],
        is_harmed,
    );
}

#[test]
fn a_remainder_gets_no_negative_operand() {
    assert_kept("remainder", &["OpSMod %uint %[0-9]* ", "OpLoad"], |text| {
        has(text, "OpSMod %uint %x")
    });
}

/// Each call that leads to a write of the output has to stay, and is known to without a search.
#[test]
fn calls_that_are_free_go_in_one_run_from_among_those_that_are_held() {
    let mut main = String::from("%main = OpFunction %void None %fn\n%entry = OpLabel\n");
    // The read keeps the output in a candidate that has lost all the stores.
    main += "%read = OpLoad %uint %out Volatile\n";
    let mut callees = String::new();
    for n in 0..40 {
        main += &format!("%call{n} = OpFunctionCall %void %f{n}\n");
        callees += &format!("%f{n} = OpFunction %void None %fn\n%start{n} = OpLabel\n");
        callees += &format!("%x{n} = OpLoad %uint %in Volatile\n");
        if n % 2 == 0 {
            callees += &format!("OpStore %out %x{n}\n");
        }
        callees += "OpReturn\nOpFunctionEnd\n";
    }
    let text = format!("{main}OpReturn\nOpFunctionEnd\n{callees}");
    let sandbox = Sandbox::new();
    let input = Listing::new(&sandbox, "vulkan1.1", text.lines());
    sandbox.script("test.sh", r#""$DIS" "$1" | grep -q OpStore"#);
    let options = "-j1 --keep-defined --pass remove-calls --json stats.json";
    sandbox
        .run(&format!("in.spv -o out.spv {options} -- ./test.sh"))
        .succeeds();

    let result = input.disassemble("out.spv");
    let calls = result.iter().filter(|line| line.contains("OpFunctionCall"));
    assert_eq!(calls.count(), 20);
    assert_eq!(sandbox.json("stats.json")["passes"][0]["tried"], 1);
}
