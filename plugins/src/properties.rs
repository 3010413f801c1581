//! GObject properties from the library's parameter tables, so that none is declared twice.

use std::ffi::CString;

use gst::glib::translate::{FromGlib, ToGlibPtr};
use gst::glib::{self, gobject_ffi};
use gst::prelude::*;
use owlight::parameter::{Kind, Section, Spec, Value};

/// The properties for those of a section's parameters that `wanted` picks by name.
pub fn declare(defaults: &dyn Section, wanted: impl Fn(&str) -> bool) -> Vec<glib::ParamSpec> {
    let specs = defaults.specs().iter().filter(|spec| wanted(spec.name));
    specs.filter_map(|spec| Some(declare_one(spec, defaults.get(spec.name)?))).collect()
}

fn declare_one(spec: &Spec, default: Value) -> glib::ParamSpec {
    let name = spec.name.replace('_', "-");
    macro_rules! finish {
        ($builder:expr) => {
            $builder.blurb(spec.about).mutable_playing().build()
        };
    }
    match (spec.kind, default) {
        (_, Value::Switch(on)) => finish!(glib::ParamSpecBoolean::builder(&name).default_value(on)),
        (Kind::Count(low, high), Value::Count(count)) => finish!(
            glib::ParamSpecUInt::builder(&name).minimum(low).maximum(high).default_value(count)
        ),
        (Kind::Number(low, high), Value::Number(number)) => finish!(
            glib::ParamSpecFloat::builder(&name).minimum(low).maximum(high).default_value(number)
        ),
        (Kind::Choice(choices), Value::Text(word)) => {
            let default =
                choices.iter().position(|(choice, _)| *choice == word).unwrap_or(0) as i32;
            let flags = glib::ParamFlags::READWRITE | gst::PARAM_FLAG_MUTABLE_PLAYING;
            enum_property(&name, spec.about, enum_type(spec.name, choices), default, flags)
        }
        (_, default) => {
            finish!(glib::ParamSpecString::builder(&name).default_value(&*default.to_string()))
        }
    }
}

/// glib's own builder wants the enum as a Rust type.
fn enum_property(
    name: &str,
    about: &str,
    kind: glib::Type,
    default: i32,
    flags: glib::ParamFlags,
) -> glib::ParamSpec {
    use glib::translate::{IntoGlib, from_glib_none};
    // SAFETY: `kind` is an enum that holds `default`, and GObject copies the strings.
    unsafe {
        from_glib_none(gobject_ffi::g_param_spec_enum(
            name.to_glib_none().0,
            std::ptr::null(),
            about.to_glib_none().0,
            kind.into_glib(),
            default,
            flags.into_glib(),
        ))
    }
}

/// The enum type `OwlightMode` for the parameter `mode`, and so on.
fn enum_type(parameter: &str, choices: &[(&str, &str)]) -> glib::Type {
    let name = format!("Owlight{}{}", parameter[..1].to_uppercase(), &parameter[1..]);
    glib::Type::from_name(&name).unwrap_or_else(|| {
        let forever = |text: &str| CString::new(text).unwrap_or_default().into_raw().cast_const();
        let values = choices.iter().zip(0..).map(|(&(word, about), value)| {
            gobject_ffi::GEnumValue { value, value_name: forever(about), value_nick: forever(word) }
        });
        let end = gobject_ffi::GEnumValue {
            value: 0,
            value_name: std::ptr::null(),
            value_nick: std::ptr::null(),
        };
        let values = values.chain([end]).collect::<Vec<_>>().leak();
        // SAFETY: the table ends in a null entry and is never freed, as a static type requires.
        unsafe {
            glib::Type::from_glib(gobject_ffi::g_enum_register_static(
                forever(&name),
                values.as_ptr(),
            ))
        }
    })
}

fn find(section: &dyn Section, property: &glib::ParamSpec) -> Option<&'static Spec> {
    section.specs().iter().find(|spec| spec.name.replace('_', "-") == property.name())
}

/// The property's value, if it belongs to this section.
pub fn get(section: &dyn Section, property: &glib::ParamSpec) -> Option<glib::Value> {
    match (
        section.get(find(section, property)?.name)?,
        glib::EnumClass::with_type(property.value_type()),
    ) {
        (value, Some(class)) => class.to_value_by_nick(&value.to_string()),
        (Value::Switch(on), _) => Some(on.to_value()),
        (Value::Count(count), _) => Some(count.to_value()),
        (Value::Number(number), _) => Some(number.to_value()),
        (value, _) => Some(value.to_string().to_value()),
    }
}

/// Stores the value if the property belongs to this section. The error says what was expected.
pub fn set(
    section: &mut dyn Section,
    property: &glib::ParamSpec,
    value: &glib::Value,
) -> Result<(), String> {
    let Some(spec) = find(section, property) else { return Ok(()) };
    let value = match spec.kind {
        Kind::Switch => value.get().ok().map(Value::Switch),
        Kind::Count(..) => value.get().ok().map(Value::Count),
        Kind::Number(..) => value.get().ok().map(Value::Number),
        Kind::Choice(_) => {
            glib::EnumValue::from_value(value).map(|(_, choice)| Value::Text(choice.nick().into()))
        }
        _ => Some(spec.kind.parse(value.get::<Option<&str>>().ok().flatten().unwrap_or_default())?),
    };
    section.put(spec.name, value.ok_or_else(|| format!("expected {}", spec.kind))?);
    Ok(())
}
