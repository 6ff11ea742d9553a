//! The commands that the layer takes the place of. Each tells the device's state, and passes the
//! call on. An object is forgotten before it is destroyed, as another thread may get its handle at once.

mod binding;
mod creation;
mod execution;
mod sets;

use crate::device::{Device, State};
use crate::driver::SUFFIXES;
use crate::vk::{SUCCESS, Status};

/// The hook for a device's command, such as `vkCmdDispatchBaseKHR`.
pub fn named(name: &str) -> Option<*const ()> {
    let name = name.strip_prefix("vk")?;
    let core = SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix));
    let tables = [
        binding::named,
        creation::named,
        execution::named,
        sets::named,
    ];
    tables.iter().find_map(|named| named(core.unwrap_or(name)))
}

/// Defines hooks, and `named` to find them. In `|device, next|`, the first is the layer's device and
/// the second is the command that the hook stands for. The compiler checks that their types agree.
macro_rules! hooks {
    ($(
        fn $name:ident($object:ident $(, $parameter:ident: $ty:ty)*) $(-> $result:ty)?
        = |$device:ident, $next:ident| $body:expr;
    )*) => {
        $(
            #[allow(non_snake_case)]
            unsafe extern "system" fn $name(
                $object: $crate::vk::Dispatchable,
                $($parameter: $ty),*
            ) $(-> $result)? {
                let $device = $crate::device::Device::of($object);
                let $next = $device.driver.$name;
                let _same_type = [$next, $name];
                $body
            }
        )*

        pub fn named(name: &str) -> Option<*const ()> {
            match name {
                $(stringify!($name) => Some($name as *const ()),)*
                _ => None,
            }
        }
    };
}
use hooks;

/// Lets the state hear of a command that has succeeded.
fn on_success(device: &Device, status: Status, note: impl FnOnce(&mut State)) -> Status {
    if status == SUCCESS {
        note(&mut device.lock());
    }
    status
}
