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

/// Defines hooks, and `named` to find them. In place of a command's first parameter, a hook gets the
/// layer's device, the next layer's command, and that parameter. The two commands must have one type.
macro_rules! hooks {
    ($(
        fn $name:ident(
            ($device:ident, $next:ident, $object:ident): _ $(, $parameter:ident: $ty:ty)* $(,)?
        ) $(-> $result:ty)? $body:block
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
