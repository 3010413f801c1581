use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use gst::glib;
use gst::subclass::prelude::*;
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::base_transform::GenerateOutputSuccess;
use gst_base::subclass::prelude::*;
use gst_video::VideoInfo;
use owlight::media::{buffer, pinned};
use owlight::{Engine, Error, Settings};

use crate::properties;

static CAT: LazyLock<gst::DebugCategory> = LazyLock::new(|| {
    gst::DebugCategory::new("owlretinex", gst::DebugColorFlags::empty(), Some("Owlight Retinex"))
});

struct State {
    engine: Engine,
    /// What the engine was made with.
    settings: Settings,
    info: Option<VideoInfo>,
    frames: u64,
}

#[derive(Default)]
pub struct Retinex {
    settings: Mutex<Settings>,
    state: Mutex<Option<State>>,
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Retinex {
    /// One slot: each buffer leaves before the next arrives, so the element adds no latency.
    fn engine_settings(&self) -> Settings {
        let mut settings = locked(&self.settings).clone();
        (settings.enhance.enabled, settings.engine.slots) = (true, 1);
        settings
    }

    fn enhance(&self, input: &gst::Buffer) -> owlight::Result<gst::Buffer> {
        let not_ready = || Error::Media("a buffer arrived before its caps".into());
        let (settings, mut state) = (self.engine_settings(), locked(&self.state));
        let state = state.as_mut().ok_or_else(not_ready)?;
        if settings != state.settings {
            let same_device = settings.engine == state.settings.engine;
            state.engine = if same_device {
                Engine::on(state.engine.device(), &settings)?
            } else {
                Engine::new(&settings)?
            };
            state.settings = settings;
        }
        let info = state.info.as_ref().ok_or_else(not_ready)?;
        state.engine.submit(buffer::to_frame(input.clone(), info)?, state.frames)?;
        state.frames += 1;
        let picture =
            state.engine.take()?.and_then(|finished| finished.picture).ok_or_else(not_ready)?;
        buffer::to_buffer(&picture, info)
    }
}

#[glib::object_subclass]
impl ObjectSubclass for Retinex {
    const NAME: &'static str = "GstOwlRetinex";
    type Type = super::Retinex;
    type ParentType = gst_base::BaseTransform;
}

impl ObjectImpl for Retinex {
    fn properties() -> &'static [glib::ParamSpec] {
        static PROPERTIES: LazyLock<Vec<glib::ParamSpec>> = LazyLock::new(|| {
            let defaults = Settings::default();
            let backend = properties::declare(&defaults.engine, |name| name == "backend");
            [
                backend,
                properties::declare(&defaults.enhance, |name| {
                    !["enabled", "measure"].contains(&name)
                }),
            ]
            .concat()
        });
        &PROPERTIES
    }

    fn set_property(&self, _: usize, value: &glib::Value, property: &glib::ParamSpec) {
        let stored = {
            let settings = &mut *locked(&self.settings);
            properties::set(&mut settings.engine, property, value).and(properties::set(
                &mut settings.enhance,
                property,
                value,
            ))
        };
        if let Err(cause) = stored {
            glib::g_warning!("owlight", "owlretinex keeps its {}: {cause}", property.name());
        }
    }

    fn property(&self, _: usize, property: &glib::ParamSpec) -> glib::Value {
        let settings = locked(&self.settings);
        let value = properties::get(&settings.engine, property)
            .or_else(|| properties::get(&settings.enhance, property));
        value.unwrap_or_else(|| property.default_value().clone())
    }
}

impl GstObjectImpl for Retinex {}

impl ElementImpl for Retinex {
    fn metadata() -> Option<&'static gst::subclass::ElementMetadata> {
        static METADATA: LazyLock<gst::subclass::ElementMetadata> = LazyLock::new(|| {
            let about = "Brightens dark video and clears hazy video, on CUDA or the CPU";
            gst::subclass::ElementMetadata::new(
                "Owlight Retinex",
                "Filter/Effect/Video",
                about,
                "The Owlight developers",
            )
        });
        Some(&METADATA)
    }

    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<[gst::PadTemplate; 2]> = LazyLock::new(|| {
            [("sink", gst::PadDirection::Sink), ("src", gst::PadDirection::Src)].map(
                |(name, direction)| {
                    gst::PadTemplate::new(
                        name,
                        direction,
                        gst::PadPresence::Always,
                        &buffer::caps(),
                    )
                    .expect("the template is valid")
                },
            )
        });
        &*TEMPLATES
    }
}

impl BaseTransformImpl for Retinex {
    const MODE: BaseTransformMode = BaseTransformMode::NeverInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let settings = self.engine_settings();
        let engine = Engine::new(&settings)
            .map_err(|error| gst::error_msg!(gst::LibraryError::Init, ("{error}")))?;
        gst::info!(CAT, imp = self, "running on {:?}", engine.device());
        *locked(&self.state) = Some(State { engine, settings, info: None, frames: 0 });
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *locked(&self.state) = None;
        Ok(())
    }

    fn unit_size(&self, caps: &gst::Caps) -> Option<usize> {
        VideoInfo::from_caps(caps).ok().map(|info| info.size())
    }

    fn set_caps(&self, caps: &gst::Caps, _: &gst::Caps) -> Result<(), gst::LoggableError> {
        let info = buffer::info_of_caps(caps)
            .ok_or_else(|| gst::loggable_error!(gst::CAT_RUST, "the caps are not raw video"))?;
        if let Some(state) = &mut *locked(&self.state) {
            state.info = Some(info);
        }
        Ok(())
    }

    fn propose_allocation(
        &self,
        _: Option<&gst::query::Allocation>,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        if let Some(state) = &*locked(&self.state) {
            pinned::propose(query, state.engine.device());
        }
        Ok(())
    }

    /// The engine's own buffer goes downstream, so the picture is not copied again.
    fn generate_output(&self) -> Result<GenerateOutputSuccess, gst::FlowError> {
        let Some(input) = self.take_queued_buffer() else {
            return Ok(GenerateOutputSuccess::NoOutput);
        };
        let mut output = self.enhance(&input).map_err(|error| {
            gst::element_imp_error!(self, gst::StreamError::Failed, ("{error}"));
            gst::FlowError::Error
        })?;
        self.parent_copy_metadata(&input, output.make_mut()).map_err(|_| gst::FlowError::Error)?;
        Ok(GenerateOutputSuccess::Buffer(output))
    }

    /// Pixels keep their places, so every meta stays true but those tied to the input's memory.
    fn transform_meta<'a>(
        &self,
        _: &mut gst::BufferRef,
        meta: gst::MetaRef<'a, gst::Meta>,
        _: &'a gst::BufferRef,
    ) -> bool {
        !meta.has_tag::<gst::meta::tags::Memory>()
    }
}
