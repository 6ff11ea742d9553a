//! Prints what a driver or a layer has to say. A release build of Mesa tells why it refuses a
//! module in no other way.

use std::ffi::c_void;
use std::io::Write;

use ash::vk::{
    self, DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Kind,
};

pub fn create_info() -> vk::DebugUtilsMessengerCreateInfoEXT<'static> {
    vk::DebugUtilsMessengerCreateInfoEXT::default()
        .message_severity(Severity::ERROR)
        .message_type(Kind::GENERAL | Kind::VALIDATION)
        .pfn_user_callback(Some(print))
}

unsafe extern "system" fn print(
    _: Severity,
    kind: Kind,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    _: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: Vulkan passes a valid struct, whose strings are null or end in a NUL.
    let (id, message) = unsafe {
        (
            (*data).message_id_name_as_c_str(),
            (*data).message_as_c_str(),
        )
    };
    let message = message.unwrap_or_default().to_string_lossy();
    if kind.contains(Kind::VALIDATION) {
        // The layer prints its own messages here, and with these words, until there is a messenger.
        const START: &str = "Validation Error: ";
        _ = match id.filter(|_| !message.starts_with(START)) {
            Some(id) => writeln!(
                std::io::stdout(),
                "{START}[ {} ] {message}",
                id.to_string_lossy()
            ),
            None => writeln!(std::io::stdout(), "{message}"),
        };
    } else if id != Some(c"Loader Message") {
        _ = writeln!(std::io::stderr(), "{}", message.trim_end());
    }
    vk::FALSE
}
