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
    sandbox.script("compiler", "cat message; exit 1");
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
