//! Shell completions and man pages.

use crate::common::*;

#[test]
fn bash_completes_an_option() {
    let sandbox = Sandbox::new();
    let code = r#"source <("$SPVMIN" completions bash); COMP_WORDS=(spvmin --scr) COMP_CWORD=1; _spvmin spvmin --scr spvmin; echo "${COMPREPLY[@]}""#;
    assert_eq!(
        sandbox
            .command("bash")
            .args(["-c", code])
            .run()
            .succeeds()
            .out(),
        "--scrub\n"
    );
    for shell in ["zsh", "fish"] {
        assert!(
            sandbox
                .run(&format!("completions {shell}"))
                .succeeds()
                .out()
                .contains("scrub")
        );
    }
}

#[test]
fn there_is_a_man_page_for_each_command() {
    let sandbox = Sandbox::new();
    let page = sandbox.run("man").succeeds().out();
    assert!(
        page.contains(".TH spvmin 1") && page.contains(r"\-\-crash"),
        "{page}"
    );
    sandbox.run("man pages").succeeds();
    assert!(
        sandbox.has("pages/spvmin.1") && sandbox.text("pages/spvmin-apply.1").contains(r"\-\-pass")
    );
}
