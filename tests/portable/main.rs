//! End-to-end tests that run on every system. They need no shell script and no other tool: this
//! program is also the compiler under test, when it is run under another name (`stand_in.rs`).

mod crashes;
mod folder;
mod processes;
mod reductions;
mod stand_in;
mod triage;
#[cfg(windows)]
mod windows;

use std::process::ExitCode;

use libtest_mimic::{Arguments, Trial};

macro_rules! tests {
    ($($(#[$only:meta])? $module:ident::$name:ident,)*) => {
        vec![$($(#[$only])? Trial::test(
            concat!(stringify!($module), "::", stringify!($name)),
            || {
                $module::$name();
                Ok(())
            },
        ),)*]
    };
}

fn main() -> ExitCode {
    let own = std::env::current_exe().unwrap();
    let name = own.file_stem().unwrap().to_string_lossy();
    if !name.starts_with("portable-") {
        return stand_in::main(&name);
    }
    let tests = tests![
        reductions::a_program_as_the_test_gives_the_same_bytes_for_any_jobs,
        reductions::an_opcode_stays_with_no_test,
        reductions::the_good_version_must_succeed,
        reductions::shell_code_gets_an_odd_name_as_text,
        reductions::braces_that_powershell_has_taken_are_refused,
        reductions::a_wrong_result_needs_no_other_tool,
        reductions::a_fixed_scratch_file_makes_runs_take_turns,
        reductions::a_tool_is_found_in_the_vulkan_sdk,
        crashes::a_silent_crash_keeps_its_place,
        crashes::an_abort_and_an_overflow_are_named,
        crashes::a_moved_report_reproduces,
        crashes::a_scrubbed_report_has_no_private_folder,
        processes::a_hang_is_ended_with_its_grandchild,
        processes::a_grandchild_counts_against_the_memory_limit,
        processes::an_interrupt_leaves_a_whole_output_and_no_process,
        processes::a_killed_reduction_ends_on_the_same_bytes,
        triage::each_bug_gets_a_bucket_that_a_moved_folder_keeps,
        #[cfg(windows)]
        windows::each_kind_of_script_can_be_the_test,
        #[cfg(windows)]
        windows::a_report_runs_a_copy_of_its_batch_file,
        #[cfg(windows)]
        windows::a_missing_program_is_no_failure_of_the_tool,
        #[cfg(windows)]
        windows::a_file_that_a_scanner_holds_is_replaced_later,
        #[cfg(windows)]
        windows::the_dialog_of_a_debug_build_is_dismissed,
    ];
    libtest_mimic::run(&Arguments::from_args(), tests).exit_code()
}
