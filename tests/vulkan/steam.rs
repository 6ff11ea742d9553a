//! Steam's `shadercache` folder as it lies on disk, and archives with broken entries.

use serde_json::json;

use crate::common::{Run, SPVMIN, Sandbox, bytes};
use crate::foz::{self, APPLICATION, Entry, GRAPHICS, LINK, MODULE, SAMPLER, SET_LAYOUT, first};

const RUN: &str = "440/fozpipelinesv6/steamapprun_pipeline_cache.1f/run.1.foz";

impl Sandbox {
    /// The folder `440`, with three pipelines. The one that culls is in a file that has nothing else.
    fn shadercache(&self) {
        self.shell("mkdir -p 440/fozpipelinesv6/steamapprun_pipeline_cache.1f 440/nvidiav1")
            .succeeds();
        let mut entries = self.scene();
        let application = first(&mut entries, APPLICATION);
        application.edit(|info| info["applicationInfo"]["applicationName"] = "game".into());
        let link =
            json!({"version": 6, "link": {"application": format!("{:016x}", application.hash)}});
        let link = Entry::new(LINK, 1, link.to_string());
        let plain = first(&mut entries, GRAPHICS).clone();
        let mut culling = plain.copy(2);
        culling.edit(|pipeline| pipeline["rasterizationState"]["cullMode"] = 1.into());
        entries.push(plain.copy(1));
        self.write("440/fozpipelinesv6/main.foz", foz::compressed(&entries));
        self.write_archive(RUN, &[culling.clone(), link]);
        self.script("culls", r#"grep -aq '"cullMode":1' "$1""#);

        // These have the recordings' keys, and come before them.
        entries.push(culling);
        for (name, note) in [
            ("hashes", &[][..]),
            ("last_uses", &[7; 8]),
            ("identifiers", &[b'{'; 32]),
        ] {
            let notes = entries.iter().map(|it| Entry::new(it.tag, it.hash, note));
            self.write_archive(
                &format!("440/fozpipelinesv6/{name}.foz"),
                &Vec::from_iter(notes),
            );
        }
        // A tag of 8 digits and a hash of 32, and a payload that is past our limit, and cut off.
        let name = b"000000015f3c9d0e8a7b6c5d4e3f2a1b0c9d8e7f";
        let sizes = bytes(&[1 << 30, 1, 0, 1 << 30]);
        self.write(
            "440/videos.foz",
            [foz::START, name, &sizes, b"OggS"].concat(),
        );
        self.write("440/fozpipelinesv6/just_created.foz", "");
        self.write("440/nvidiav1/cache.bin", [9; 99]);

        self.glsl("idle.comp", "void main() {}");
        self.on_lavapipe(SPVMIN, "vulkan run idle.comp")
            .env("MESA_SHADER_CACHE_DISABLE", "false")
            .env("MESA_DISK_CACHE_SINGLE_FILE", "true")
            .env("MESA_SHADER_CACHE_DIR", self.path("440"))
            .run()
            .succeeds();
        let filled = self
            .shell("find 440 -name 'foz_cache*.foz' -size +16c")
            .out();
        assert_eq!(filled.lines().count(), 2, "Mesa has written no cache");
    }

    /// Three pipelines: a sound one, number 1 with a broken sampler, and number 2 with broken JSON.
    fn broken_archive(&self) -> Entry {
        let mut entries = self.scene();
        let sound = first(&mut entries, GRAPHICS).clone();
        let mut set = first(&mut entries, SET_LAYOUT).copy(1);
        set.edit(|set| set["bindings"][1]["immutableSamplers"] = json!(["0000000000000005"]));
        let mut layout = first(&mut entries, foz::LAYOUT).copy(1);
        layout.edit(|layout| layout["setLayouts"] = json!(["0000000000000001"]));
        let mut user = sound.copy(1);
        user.edit(|pipeline| pipeline["layout"] = "0000000000000001".into());
        // Fossilize's writer gives up at an infinite number.
        let sampler = r#"{"version":6,"samplers":{"0000000000000005":{"maxLod":"#;
        let mut cut = sound.copy(2);
        cut.payload.truncate(99);
        let broken = [Entry::new(SAMPLER, 5, sampler), cut, set, layout, user];
        self.write_archive("a.foz", &[&broken[..], &entries].concat());
        Entry::new(SAMPLER, 5, format!("{sampler}1.0}}}}}}"))
    }

    /// The name and the outcome of each input, with a tool that accepts all.
    fn triaged(&self, inputs: &str) -> Vec<String> {
        self.run(&format!("triage {inputs} -o out -- test -s {{}}"));
        let summary = self.json("out/summary.json");
        let inputs = summary["inputs"].as_array().unwrap().iter();
        let lines = inputs.map(|it| format!("{} {} {}", it["path"], it["outcome"], it["cause"]));
        lines.map(|line| line.replace('"', "")).collect()
    }
}

#[test]
fn a_folder_is_built_whole_and_so_is_a_list_of_all_its_files() {
    let sandbox = Sandbox::new();
    sandbox.shadercache();
    let files = sandbox.shell("find 440 -name '*.foz' | sort").out();
    let files = Vec::from_iter(files.lines()).join(" --with ");
    for inputs in ["440", &files] {
        let ran = sandbox.vulkan(&format!("compile {inputs}")).succeeds();
        assert!(ran.out().contains("built 3 of 3"), "{}", ran.out());
        ran.never_says("warning");
    }
    sandbox
        .vulkan("compile 440/fozpipelinesv6/hashes.foz")
        .exits(2)
        .says("hashes.foz holds no recorded pipelines");
    sandbox
        .vulkan("compile 440 --save 440/all.foz")
        .exits(2)
        .says("the folder that is the input");
}

#[test]
fn a_folder_is_reduced_to_one_pipeline_and_is_not_written_to() {
    let sandbox = Sandbox::new();
    sandbox.shadercache();
    sandbox
        .run("440 -o 440/../small.foz --report report -- ./culls")
        .succeeds()
        .says("pipelines in the archive: 3")
        .never_says("warning");
    assert_eq!(sandbox.objects("small.foz", GRAPHICS).len(), 1);
    sandbox.vulkan("compile report/reduced.foz").succeeds();
    for outputs in ["-o 440/small.foz", "-o small.foz --report 440/new/report"] {
        sandbox
            .run(&format!("440 {outputs} -- ./culls"))
            .fails_with("is in the input folder 440");
    }
}

#[test]
fn triage_of_a_folder_takes_only_its_pipelines_each_with_its_application() {
    let sandbox = Sandbox::new();
    sandbox.shadercache();
    sandbox.script(
        "tool",
        r#"! { ./culls "$1" && grep -aq '"game"' "$1"; } || { echo "error: cannot cull" >&2; exit 1; }"#,
    );
    // `grep` cannot look into compressed entries.
    let main = "440/fozpipelinesv6/main.foz";
    sandbox.write_archive(main, &sandbox.entries(main));
    sandbox
        .run("triage 440 -o out --per-bucket 0 -- ./tool {}")
        .exits(3)
        .never_says("warning");
    let summary = sandbox.json("out/summary.json");
    assert_eq!(summary["inputs"].as_array().unwrap().len(), 3);
    let name = format!("{}#0000000000000002", &RUN["440/".len()..]);
    assert_eq!(summary["buckets"][0]["inputs"], json!([name]));
}

#[test]
fn the_application_with_the_most_pipelines_speaks_for_a_folder() {
    let sandbox = Sandbox::new();
    sandbox.shadercache();
    let mut launcher = sandbox.entries("scene.foz");
    first(&mut launcher, APPLICATION).hash = 1;
    sandbox.write_archive("440/a-launcher.foz", &launcher);
    sandbox
        .run("apply 440 -o all.foz")
        .succeeds()
        .says("from 2 applications");
    let [application] = &sandbox.objects("all.foz", APPLICATION)[..] else {
        panic!("one application counts")
    };
    assert_eq!(application["applicationInfo"]["applicationName"], "game");
}

#[test]
fn a_file_that_cannot_be_read_costs_a_folder_only_that_file() {
    let sandbox = Sandbox::new();
    sandbox.shadercache();
    let mut older = sandbox.read("scene.foz");
    older[15] = 4;
    sandbox.write("440/older.foz", older);
    let ran = sandbox.vulkan("compile 440").exits(2);
    let out = ran
        .says("older.foz: a Fossilize archive of version 4")
        .out();
    assert!(out.contains("built 3 of 3"), "{out}");
}

#[test]
fn a_broken_entry_costs_only_the_pipelines_that_use_it() {
    let sandbox = Sandbox::new();
    sandbox.broken_archive();
    let out = sandbox.vulkan("compile a.foz").exits(2).out();
    let lost = [
        ("0000000000000001", "cannot read sampler 0000000000000005"),
        ("0000000000000002", "cannot read graphics pipeline"),
    ];
    let inputs = sandbox.triaged("a.foz");
    for (hash, cause) in lost {
        let line = format!("skipped graphics pipeline {hash}: {cause}");
        assert!(out.contains(&line), "{out}");
        let line = format!("a.foz#{hash} unreadable {cause}");
        assert!(inputs.iter().any(|it| it.starts_with(&line)), "{inputs:?}");
    }
    assert!(out.contains("built 1 of 3"), "{out}");
    assert_eq!(
        inputs
            .iter()
            .filter(|it| !it.contains("unreadable"))
            .count(),
        1
    );

    let args = "a.foz -o small.foz --pass remove-pipelines -- grep -aq graphicsPipelines";
    sandbox
        .run(args)
        .succeeds()
        .says("lost to broken entries: 2");
    sandbox.vulkan("compile small.foz").succeeds();
}

#[test]
fn a_sound_copy_in_a_later_file_stands_in_for_a_broken_entry() {
    let sandbox = Sandbox::new();
    let sampler = sandbox.broken_archive();
    let pipeline = first(&mut sandbox.entries("scene.foz"), GRAPHICS).copy(2);
    sandbox.write_archive("b.foz", &[sampler, pipeline]);
    let out = sandbox
        .vulkan("compile a.foz --with b.foz")
        .succeeds()
        .out();
    assert!(out.contains("built 3 of 3"), "{out}");
    let inputs = sandbox.triaged("a.foz b.foz");
    assert_eq!(inputs.len(), 4);
    assert!(!inputs.concat().contains("unreadable"), "{inputs:?}");
}

#[test]
fn reading_goes_on_after_any_damage_to_an_entry() {
    let sandbox = Sandbox::new();
    let mut entries = sandbox.scene();
    let victim = first(&mut entries, GRAPHICS).copy(1);
    entries.insert(0, victim.clone());
    let whole = foz::compressed(&entries);
    let changed = |at: usize, bytes: &[u8]| {
        let mut archive = whole.clone();
        archive[16 + at..][..bytes.len()].copy_from_slice(bytes);
        archive
    };
    let before_the_others = |entry| foz::compressed(&[&[entry], &entries[1..]].concat());
    let empty = r#"{"version":6,"graphicsPipelines":{}}"#;
    let short_code =
        r#"{"version":6,"shaderModules":{"0000000000000001":{"codeSize":8,"code":"AAAAAA=="}}}"#;
    let longer = foz::words(&whole[56..60])[0] + 300;
    for (archive, cause, status, count) in [
        (changed(64, b"garbage"), "its checksum is wrong", 2, 2),
        (changed(40, &bytes(&[5])), "its checksum is wrong", 2, 2),
        (
            changed(40, &bytes(&[longer])),
            "its checksum is wrong",
            2,
            2,
        ),
        (
            changed(42, &[1]),
            "reaches past the entries that follow",
            2,
            2,
        ),
        (
            changed(52, &bytes(&[1 << 30])),
            "past the limit of 128 MiB",
            2,
            2,
        ),
        (
            changed(52, &bytes(&[1])),
            "does not unpack to the stated size",
            2,
            2,
        ),
        (before_the_others(Entry::new(GRAPHICS, 1, "")), "EOF", 2, 2),
        (
            before_the_others(Entry::new(GRAPHICS, 1, empty)),
            "no object with that hash",
            2,
            2,
        ),
        (
            before_the_others(Entry::new(MODULE, 1, short_code)),
            "does not have the stated size",
            0,
            1,
        ),
        (changed(0, &[0; 99]), "pipelines may be missing", 2, 1),
        (
            changed(0, b"xx"),
            "does not start with a tag and a hash",
            2,
            1,
        ),
    ] {
        sandbox.write("bad.foz", archive);
        let ran = sandbox.unchecked("compile bad.foz").exits(status);
        let out = ran.says("bad.foz: the entry at byte 16").says(cause).out();
        assert!(
            out.contains(&format!("built 1 of {count}")),
            "{cause}: {out}"
        );
    }
    let inputs = sandbox.triaged("bad.foz");
    assert_eq!(inputs.len(), 2);
    let gap = "bad.foz unreadable the entry at byte 16";
    assert!(inputs.iter().any(|it| it.starts_with(gap)), "{inputs:?}");
}
