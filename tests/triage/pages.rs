//! The page and the JUnit file.

use crate::*;

#[test]
fn names_strings_and_output_stay_text() {
    const MARKUP: &str = "<b>&amp;]]>\"'";
    let sandbox = Sandbox::for_triage();
    let named = shader(1, &[]).replace(
        "%void = ",
        r#"OpName %c "</pre><script>"
        %void = "#,
    );
    sandbox.assemble(
        &format!("shaders/{MARKUP}\n.spv"),
        &named.replace("OpDecorate %out Location 0", ""),
    );
    sandbox.write(&format!("shaders/{MARKUP}.spv"), "");
    sandbox.write(
        "message",
        [
            format!("error: {MARKUP} .. \x1b[31m\x01").as_bytes(),
            b"\xff\n",
        ]
        .concat(),
    );
    sandbox.script(
        "compiler",
        r#"if "$SCRIPTS/has-opcodes.sh" 16 "$1"; then cat message; exit 1; fi"#,
    );
    sandbox.triage("-o out --per-bucket 0").exits(NEW_BUGS);

    let page = sandbox.text("out/index.html");
    assert!(!page.contains("<b>") && page.contains("&lt;b&gt;&amp;amp;"));
    assert!(page.contains("&lt;script&gt;") && page.matches("<script>").count() == 1);
    assert!(
        !page.contains("src=") && !page.contains("http"),
        "the page needs another file"
    );

    let text = sandbox.text("out/junit.xml");
    let junit = roxmltree::Document::parse(&text).unwrap();
    let cases = |child| Vec::from_iter(junit.descendants().filter(|node| node.has_tag_name(child)));
    let [[failure], [error]] =
        ["failure", "error"].map(|tag| <[_; 1]>::try_from(cases(tag)).unwrap());
    assert!(
        failure
            .attribute("message")
            .unwrap()
            .contains("<b>&amp;]]>")
    );
    assert_eq!(
        error.parent().unwrap().attribute("name").unwrap(),
        format!("{MARKUP}.spv")
    );
    assert_eq!(
        junit.root_element().attribute("tests").unwrap(),
        cases("testcase").len().to_string()
    );

    let [folder] = <[_; 1]>::try_from(sandbox.list("out/buckets")).unwrap();
    assert!(
        folder
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_".contains(c)),
        "{folder}"
    );
}

#[test]
fn the_page_shows_each_bucket_with_its_plot() {
    let sandbox = Sandbox::with_two_bugs();
    sandbox.triage("-o out --per-bucket 1").exits(NEW_BUGS);
    let page = sandbox.text("out/index.html");
    assert_eq!(page.matches("<polyline points=\"0.0,0.0 ").count(), 2);
    assert!(
        ["OpFDiv", "OpFSub", "cannot divide %"]
            .iter()
            .all(|text| page.contains(text))
    );
}

#[test]
fn the_table_puts_what_matters_first_and_folds_feature_numbers() {
    let sandbox = Sandbox::for_triage();
    let builtins = r#"if has 133; then echo "unsupported builtin 13"; exit 1; fi
        if has 141; then echo "unsupported builtin 8"; exit 1; fi"#;
    sandbox.script("compiler", &format!("{COMPILER}\n{builtins}"));
    sandbox.input("rem.spv", 1, &["FRem"]);
    sandbox.triage("-o first --per-bucket 0").exits(NEW_BUGS);
    for (number, op) in ["FMul", "FMul", "FMod", "FSub"].into_iter().enumerate() {
        sandbox.input(&format!("{number}.spv"), number, &[op]);
    }
    sandbox
        .triage("-o out --baseline first --per-bucket 0")
        .exits(NEW_BUGS)
        .says("sorted 5 of 5 inputs: 5 failures in 4 buckets");
    let page = sandbox.text("out/index.html");
    let table = page
        .split("<tbody>")
        .nth(1)
        .unwrap()
        .split("</tbody>")
        .next()
        .unwrap();
    let rows = Vec::from_iter(table.split("<tr>").skip(1));
    let [crash, folded, known] = rows[..] else {
        panic!("{rows:?}");
    };
    assert!(
        crash.contains("is_sub") && known.contains("SIGSEGV"),
        "{rows:?}"
    );
    assert!(
        ["builtin N", ">8</a>", ">13</a>"]
            .iter()
            .all(|text| folded.contains(text)),
        "{folded}"
    );
}
