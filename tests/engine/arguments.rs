//! `--reduce-args`.

use serde_json::json;

use crate::*;

#[test]
fn the_command_shrinks_with_the_module_and_a_flag_keeps_its_value() {
    let sandbox = Sandbox::new();
    let body = r#"case " $* " in *" -o "*) ;; *) echo 'error: -o is required'; exit 2 ;; esac
        case " $* " in *" --level 3 "*) ;; *" --level "* | *" 3 "*) touch split ;; esac
        for word; do case $word in *.spv) file=$word ;; esac; done
        case " $* " in *" --fold "*"--name=a b "*) ./kill.sh "$file" && { echo 'error: bad fold'; exit 1; } ;; esac
        exit 0"#;
    sandbox.script("cc", body);
    let command = "./cc build -g --level 3 --fold --bias -1 {} '--name=a b' -o out.bin --fast";
    let ran = sandbox
        .reduce(&format!("--crash --reduce-args --report bug -- {command}"))
        .succeeds();
    ran.says("the smallest command: ./cc build --fold {} '--name=a b' -o out.bin\n");
    let json = sandbox.json("json");
    assert_eq!(
        json["command"],
        json!([
            "./cc",
            "build",
            "--fold",
            "{}",
            "--name=a b",
            "-o",
            "out.bin"
        ])
    );
    assert_eq!(json["other_failures"], json!([]));
    assert!(!sandbox.has("split"));
    sandbox.assert_reduced("out.spv");
    assert!(!sandbox.text("bug/report.md").contains("--fast"));
    assert!(
        sandbox
            .command("bug/reproduce.sh")
            .run()
            .exits(1)
            .out()
            .contains("bad fold")
    );
}

#[test]
fn the_optimization_levels_of_spirv_opt_are_spelled_out() {
    for level in ["-O", "-Os"] {
        let sandbox = Sandbox::new();
        // Interesting while the optimizer removes the calls.
        let body = r#""$SCRIPTS/has-opcodes.sh" 57 "$2" && ! "$@" -o - | "$DIS" - | grep -q OpFunctionCall && "$@" -o /dev/null"#;
        sandbox.script("inlines", body);
        let optimizer = tool("spirv-opt").display().to_string();
        sandbox
            .reduce(&format!(
                "--reduce-args --pass strip-debug -- ./inlines {optimizer} {{}} {level}"
            ))
            .succeeds();
        let command = &sandbox.json("json")["command"];
        assert_eq!(command[3], "--inline-entry-points-exhaustive", "{command}");
        assert!(command.as_array().unwrap().len() <= 5, "{command}");
    }
}

#[test]
fn a_level_that_fails_only_whole_stays_whole() {
    let sandbox = Sandbox::new();
    let help = format!(
        r#"[ "$1" != --help ] || exec {} --help"#,
        tool("spirv-opt").display()
    );
    sandbox.script(
        "spirv-opt",
        &format!("{help}\ncase \" $* \" in *' -O '*) echo 'error: no'; exit 1 ;; esac"),
    );
    let ran = sandbox.reduce("--crash --reduce-args --pass strip-debug -- ./spirv-opt --ccp -O {}");
    ran.succeeds().says("the flag stays whole");
    assert_eq!(
        sandbox.json("json")["command"],
        json!(["./spirv-opt", "-O", "{}"])
    );
}

#[test]
fn shell_code_has_no_arguments_to_reduce() {
    let sandbox = Sandbox::new();
    sandbox
        .reduce("--reduce-args './kill.sh {} && true'")
        .fails_with("separate words");
}
