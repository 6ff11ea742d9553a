//! Records the scenes of `tests/vulkan/capture_app.c` on lavapipe, with the validation layers below.

use std::ffi::OsString;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock};

use tempfile::TempDir;

use super::{Dispatch, Order, Reason, Recording, run};
use crate::reflect::{AddressMode, Data, ImageSize};
use crate::tools::{Cancel, Ending};

/// The program and its shaders, by their names. They are compiled once.
static APPLICATION: LazyLock<Vec<(OsString, Vec<u8>)>> = LazyLock::new(|| {
    let folder = TempDir::new().unwrap();
    let script = r#"
        cc -w "$0/capture_app.c" -o app -lvulkan -pthread
        for shader in "$0"/capture_shaders/*.comp; do
            glslangValidator --quiet --target-env vulkan1.2 "$shader" -o "$(basename "$shader" .comp).spv"
        done"#;
    let sources = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/vulkan");
    let mut shell = Command::new("sh");
    let status = shell
        .args(["-ec", script, sources])
        .current_dir(&folder)
        .status();
    assert!(status.unwrap().success(), "tests/run.sh installs the tools");
    let files = fs::read_dir(&folder).unwrap().flatten();
    Vec::from_iter(files.map(|file| (file.file_name(), fs::read(file.path()).unwrap())))
});

struct Played {
    folder: TempDir,
    recording: Recording,
}

fn lavapipe() -> PathBuf {
    let folder = Path::new("/usr/share/vulkan/icd.d");
    let own = folder.join(format!("lvp_icd.{}.json", std::env::consts::ARCH));
    let mut manifests = [own, folder.join("lvp_icd.json")].into_iter();
    (manifests.find(|path| path.exists())).expect("tests/run.sh installs lavapipe")
}

/// Runs a line of shell beside the program. It is cancelled once a dispatch of many workgroups is in flight.
fn record(line: &str, change: impl FnOnce(&mut Order)) -> Played {
    let folder = TempDir::new().unwrap();
    for (name, bytes) in APPLICATION.iter() {
        fs::write(folder.path().join(name), bytes).unwrap();
    }
    // Another thread's child may have inherited the file as it was written, so only a copy can run.
    let script = format!("cd \"$0\"; ulimit -c 0; install app play; exec >log 2>&1; {line}");
    let command = [
        "sh".as_ref(),
        "-ec".as_ref(),
        script.as_ref(),
        folder.path(),
    ];
    let command = command.map(OsString::from);
    let synchronization = "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT";
    let environment = [
        ("VK_DRIVER_FILES", lavapipe().into()),
        ("VK_INSTANCE_LAYERS", "VK_LAYER_KHRONOS_validation".into()),
        ("VK_LAYER_ENABLES", synchronization.into()),
        ("MESA_SHADER_CACHE_DISABLE", "true".into()),
        ("XDG_RUNTIME_DIR", folder.path().into()),
        ("XDG_CACHE_HOME", folder.path().into()),
    ];
    let environment = environment.map(|(name, value)| (name.into(), value));
    let path = folder.path().join("recording");
    let mut order = Order::new(&command, &path);
    order.environment = &environment;
    change(&mut order);
    let is_stuck = Arc::new(AtomicBool::new(false));
    let watch = |_: &str| {
        let flight = Recording::open(&path).unwrap().in_flight;
        let dispatch = flight.and_then(|flight| flight.dispatch);
        is_stuck.fetch_or(
            dispatch.is_some_and(|it| it.groups[1] > 1),
            Ordering::Relaxed,
        );
    };
    let recording = run(&order, &watch, &Cancel::from_flag(is_stuck.clone())).unwrap();
    Played { folder, recording }
}

/// Records scenes that must end well, without a word from the validation layers.
fn play_with(scenes: &str, change: impl FnOnce(&mut Order)) -> Played {
    let played = record(&format!("./play {scenes}"), change);
    assert_eq!(played.log(), "");
    assert_eq!(played.recording.ending, Ending::Exited(0));
    assert!(played.recording.in_flight.is_none());
    played
}

fn play(scenes: &str) -> Played {
    play_with(scenes, |order| order.records_all = true)
}

impl Played {
    fn log(&self) -> String {
        fs::read_to_string(self.folder.path().join("log")).unwrap()
    }

    fn data(&self) -> Vec<Arc<Data>> {
        self.recording.dispatches.iter().map(data_of).collect()
    }

    fn numbers(&self) -> Vec<u64> {
        Vec::from_iter(self.recording.dispatches.iter().map(|it| it.number))
    }

    fn left_out(&self) -> Vec<(u64, Reason)> {
        let all = self.recording.left_out.iter();
        all.map(|it| (it.count, it.reason.clone())).collect()
    }

    /// The first number that each dispatch of add.comp has read, and the first that it has written.
    fn sums(&self) -> Vec<(i32, i32)> {
        let sum = |data: Arc<Data>| (before(&data, "0.0")[0], after(&data, "0.1")[0]);
        self.data().into_iter().map(sum).collect()
    }

    #[track_caller]
    fn assert_unsupported(&self, count: u64, words: &str) {
        let mut all = self.left_out().into_iter();
        let found =
            all.find(|(_, it)| matches!(it, Reason::Unsupported(why) if why.contains(words)));
        assert_eq!(found.map(|it| it.0), Some(count), "{:?}", self.left_out());
    }
}

fn data_of(dispatch: &Dispatch) -> Arc<Data> {
    dispatch.load().unwrap().1.data.unwrap()
}

fn ints(bytes: &[u8]) -> Vec<i32> {
    let words = bytes.as_chunks().0.iter();
    words.map(|&word| i32::from_le_bytes(word)).collect()
}

fn before(data: &Data, name: &str) -> Vec<i32> {
    ints(data.contents(name).unwrap())
}

fn after(data: &Data, name: &str) -> Vec<i32> {
    let view = &data.views[name];
    ints(&data.stores[view.store].left.as_ref().unwrap()[view.range()])
}

#[test]
fn each_way_of_binding_gives_the_bytes_before_and_after() {
    let played = play("bindings");
    assert_eq!(
        (played.recording.seen, played.numbers()),
        (6, vec![1, 2, 3, 4, 5, 6])
    );
    let mut row = Vec::from_iter(1000..1064);
    for (step, data) in (1..).zip(played.data()) {
        assert_eq!(before(&data, "push"), [step]);
        assert_eq!(before(&data, "0.0"), row);
        assert_eq!(before(&data, "0.1")[0], 1000 + 64 * step);
        row.iter_mut().for_each(|number| *number += step);
        assert_eq!(after(&data, "0.1"), row);
        assert_eq!(data.stores.len(), 3);
        assert!(data.stores[data.views["0.0"].store].left.is_none());
    }

    let (module, settings) = played.recording.dispatches[0].load().unwrap();
    assert_eq!(
        module,
        fs::read(played.folder.path().join("add.spv")).unwrap()
    );
    assert_eq!(
        settings.spec,
        [(1, "true".into()), (2, "0xfffffffd".into())]
    );
    assert_eq!(
        (settings.entry.as_deref(), settings.groups),
        (Some("main"), Some([1; 3]))
    );
    assert!(settings.robust && settings.subgroup_size.is_none());
    assert!(
        settings
            .data
            .unwrap()
            .features
            .contains("timelineSemaphore")
    );
    let device = &played.recording.devices[0];
    assert!(device.driver.contains("Mesa") && device.subgroup_size.is_some());

    // The module, and the rows before and after. What one dispatch leaves, the next one reads.
    let folder = played.folder.path().join("recording");
    assert_eq!(
        fs::read_dir(folder.join("contents")).unwrap().count(),
        1 + 7 + 6
    );
    let mut find = Command::new("find");
    let open_to_others = find.arg(folder).args(["-perm", "/077"]).output().unwrap();
    assert!(open_to_others.status.success() && open_to_others.stdout.is_empty());
}

#[test]
fn ranges_of_one_memory_that_overlap_are_one_store() {
    let played = play("aliases");
    assert_eq!(played.sums(), [(0, 1), (1, 3)]);
    let data = played.data();
    assert_eq!(data[0].views["0.0"], data[0].views["0.1"]);
    let (read, written) = (&data[1].views["0.0"], &data[1].views["0.1"]);
    assert_eq!((read.store, read.range()), (written.store, 0..512));
    assert_eq!(written.range(), 256..768);
    assert_eq!(after(&data[1], "0.0")[63..65], [64, 3]);
}

#[test]
fn workgroups_come_from_the_device_or_start_at_a_base() {
    let played = play("counts");
    assert_eq!(played.numbers(), [1, 3]);
    assert_eq!(played.recording.dispatches[0].groups, [2, 1, 1]);
    let settings = played.recording.dispatches[1].load().unwrap().1;
    assert_eq!(settings.groups, Some([3, 1, 1]));
    assert_eq!(settings.data.unwrap().sample, Some([2].into()));
    assert!(played.left_out().contains(&(1, Reason::NoWorkgroups)));
    played.assert_unsupported(1, "conditional");
}

#[test]
fn every_run_of_a_secondary_or_reused_command_buffer_has_its_own_bytes() {
    let played = play("reuse");
    assert_eq!(played.sums(), Vec::from_iter((0..10).zip(1..)));
    assert_eq!(played.left_out(), []);
}

#[test]
fn arrays_inline_blocks_and_texel_buffers_are_recorded_if_they_are_used() {
    let data = &play("kinds").data()[0];
    assert_eq!(
        Vec::from_iter(data.views.keys()),
        ["0.0", "0.0.1", "0.1", "0.2", "0.3"]
    );
    assert_eq!(before(data, "0.0.1")[0], 64);
    assert_eq!(before(data, "0.1"), [7, 8, 9, 10]);
    assert_eq!(before(data, "0.2"), [128, 129, 130, 131]);
    assert_eq!(after(data, "0.3"), [64 + 8 + 129, 193, 194, 195]);
    assert_eq!(data.views["0.2"].format.as_deref(), Some("R32_SINT"));
}

#[test]
fn images_are_recorded_as_their_views_show_them() {
    let played = play("images");
    let data = &played.data()[0];
    assert_eq!(before(data, "0.0"), [11, 11, 12]);
    assert_eq!(data.views["0.0"], data.views["0.2"]);
    let size = ImageSize {
        extent: [2, 1, 1],
        layers: 1,
        levels: 2,
        samples: 1,
    };
    assert_eq!(data.stores[data.views["0.0"].store].image, Some(size));
    assert_eq!(
        (before(data, "0.1"), after(data, "0.1")),
        (vec![51, 51], vec![51, 23])
    );
    assert_eq!(
        data.samplers["0.0"].address_modes[0],
        AddressMode::MirroredRepeat
    );
    assert_eq!(
        data.samplers["0.3"].address_modes[0],
        AddressMode::ClampToEdge
    );
    assert_eq!(
        (data.samplers.len(), data.samplers["0.3"].lod_range),
        (2, [0.0, 4.0])
    );
    played.assert_unsupported(1, "swaps components");
}

#[test]
fn addresses_lead_to_the_buffers_that_can_be_reached() {
    let data = &play("addresses").data()[0];
    let from = |store| *data.pointers.iter().find(|it| it.store == store).unwrap();
    let node = from(data.views["push"].store);
    let leaf = from(node.target);
    assert_eq!((data.stores.len(), data.pointers.len()), (3, 2));
    assert_eq!(
        (node.target_offset, leaf.offset, leaf.target_offset),
        (16, 16, 32)
    );
    assert_eq!(before(data, "push"), [0, 0]);
    let left = |store: usize| ints(data.stores[store].left.as_ref().unwrap());
    assert_eq!(
        ints(&data.stores[node.target].bytes)[3..7],
        [103, 0, 0, 106]
    );
    assert_eq!(left(node.target)[3..7], [103, 0, 0, 106]);
    assert_eq!(left(leaf.target)[8], 208 + 106);
}

#[test]
fn the_layer_adds_no_object_to_those_that_a_program_leaves_in_its_device() {
    let count = "./play addresses close | grep -c 'has not been destroyed'";
    let line = format!("{count}; VK_INSTANCE_LAYERS=${{VK_INSTANCE_LAYERS#*:}} {count}");
    let played = record(&line, |_| {});
    let log = played.log();
    let (with, without) = log.trim().split_once('\n').unwrap();
    assert_eq!((with, played.numbers()), (without, vec![1]));
}

#[test]
fn descriptors_that_are_updated_after_binding_count_as_they_are_at_the_submission() {
    let played = record(
        "VK_INSTANCE_LAYERS=${VK_INSTANCE_LAYERS%:*} ./play late",
        |_| {},
    );
    assert_eq!(played.sums(), [(700, 701)]);
    played.assert_unsupported(1, "updated after binding");
}

#[test]
fn like_dispatches_are_recorded_ever_more_rarely() {
    let played = play_with("resubmitted", |_| {});
    assert_eq!(played.numbers(), [1, 2, 3, 4, 8, 16]);
    assert_eq!(played.sums()[5], (15, 16));
    let played = play_with("many", |_| {});
    assert_eq!(played.numbers(), [1, 2, 3, 4, 8, 16, 32, 64]);
    assert_eq!(played.left_out(), [(92, Reason::Repeats)]);
}

#[test]
fn threads_and_child_processes_share_one_order() {
    let played = play("threads & ./play threads; wait $!");
    assert_eq!(played.recording.devices.len(), 2);
    assert_eq!(played.numbers(), Vec::from_iter(1..=20));
    let mut sums = played.sums();
    sums.sort();
    assert_eq!(sums, Vec::from_iter((0..20).map(|at| (at / 2, at / 2 + 1))));
    let digests = played.recording.dispatches.iter().map(|it| it.digest);
    assert_eq!(std::collections::BTreeSet::from_iter(digests).len(), 10);
}

#[test]
fn past_a_limit_what_there_is_stands() {
    let played = play_with("many", |order| {
        order.records_all = true;
        order.disk_limit = 50_000;
    });
    let count = played.sums().len() as u64;
    assert!((5..12).contains(&count));
    assert_eq!(played.left_out(), [(100 - count, Reason::DiskLimit)]);

    let played = play_with("many", |order| {
        order.records_all = true;
        order.memory_limit = 20_000;
    });
    let count = played.sums().len() as u64;
    assert!((5..50).contains(&count));
    played.assert_unsupported(100 - count, "memory");
}

#[test]
fn a_recording_that_breaks_off_loses_no_count() {
    let played = play("bindings");
    let folder = played.folder.path().join("recording");
    let lines = fs::read_to_string(folder.join("device0.jsonl")).unwrap();
    for (cut, recorded) in [(lines.len() - 200, 5), (lines.find("Count").unwrap(), 0)] {
        fs::write(folder.join("device0.jsonl"), &lines[..cut]).unwrap();
        let recording = Recording::open(&folder).unwrap();
        assert_eq!((recording.seen, recording.dispatches.len()), (6, recorded));
        assert_eq!(recording.left_out[0].count, 6 - recorded as u64);
    }
}

#[test]
fn more_command_buffers_than_allocations_leave_room_for_a_late_pipeline() {
    let played = record(
        "VK_INSTANCE_LAYERS=${VK_INSTANCE_LAYERS%:*} ./play hoard",
        |_| {},
    );
    assert_eq!(played.numbers().last(), Some(&1501));
    assert_eq!(played.left_out(), [(1500 - 12, Reason::Repeats)]);
}

#[test]
fn a_crash_or_a_hang_keeps_the_finished_dispatches_and_names_the_next() {
    for scene in ["crash", "hang"] {
        let played = record(&format!("exec ./play {scene}"), |_| {});
        assert_eq!(played.sums(), [(0, 1), (1, 2)], "{}", played.log());
        assert_eq!(played.left_out(), [(1, Reason::NeverFinished)]);
        let flight = played.recording.in_flight.unwrap();
        assert_eq!(flight.number, 3);
        let dispatch = flight.dispatch.unwrap();
        if scene == "crash" {
            assert!(matches!(
                played.recording.ending,
                Ending::Crashed { signal: 11, .. }
            ));
            let error = dispatch.load().unwrap_err().to_string();
            assert!(error.contains("0x10, which is in no buffer"), "{error}");
        } else {
            assert_eq!(played.recording.ending, Ending::Cancelled);
            let data = data_of(&dispatch);
            assert_eq!(before(&data, "0.0")[0], 2);
            assert!(data.stores.iter().all(|store| store.left.is_none()));
        }
    }
}

#[test]
fn a_program_without_vulkan_has_no_device_and_the_layer_is_gone_afterwards() {
    let played = record(
        "printf %s \"${VK_LAYER_PATH:-$VK_ADD_LAYER_PATH}\"; exit 7",
        |_| {},
    );
    assert_eq!(played.recording.ending, Ending::Exited(7));
    assert!(played.recording.devices.is_empty());
    let unpacked = std::env::split_paths(&played.log()).next().unwrap();
    assert!(unpacked.is_absolute() && !unpacked.exists());
}

#[test]
fn only_a_recording_is_replaced_and_only_this_version_is_read() {
    let folder = TempDir::new().unwrap();
    let command = ["true".into()];
    let record = || {
        run(
            &Order::new(&command, folder.path()),
            &|_| {},
            &Cancel::default(),
        )
    };
    let error_of = |result: anyhow::Result<Recording>| format!("{:#}", result.err().unwrap());
    assert!(error_of(Recording::open(folder.path())).contains("is no recording"));
    record().unwrap();
    fs::write(folder.path().join("recording.json"), r#"{"version": 2}"#).unwrap();
    assert!(error_of(Recording::open(folder.path())).contains("version 2"));
    record().unwrap();
    fs::write(folder.path().join("notes.txt"), "mine").unwrap();
    assert!(error_of(record()).contains("it holds notes.txt"));
}

/// Mesa's layer that selects a device is before ours, and crashes if it must destroy an instance twice.
#[test]
fn the_last_of_several_layers_passes_its_calls_on_to_the_driver() {
    let alone = "VK_INSTANCE_LAYERS=VK_LAYER_SPVMIN_capture VK_LOADER_DEBUG=layer";
    let played = record(&format!("{alone} ./play reopen bindings"), |_| {});
    assert!(
        played
            .log()
            .contains("Insert instance layer \"VK_LAYER_MESA_device_select")
    );
    assert_eq!(played.recording.ending, Ending::Exited(0));
    assert_eq!(played.recording.seen, 6);
}

#[test]
fn a_missing_program_leaves_the_last_recording() {
    let played = play("bindings");
    let (command, path) = (
        ["./no-such-program".into()],
        played.folder.path().join("recording"),
    );
    let never = Cancel::from_flag(Arc::default());
    let error = run(&Order::new(&command, &path), &|_| {}, &never)
        .err()
        .unwrap();
    assert!(error.to_string().contains("no such program"), "{error}");
    assert_eq!(Recording::open(&path).unwrap().seen, 6);
}
