use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock};

use gst::glib;
use gst::prelude::*;
use gst::subclass::prelude::*;
use gst_base::prelude::*;
use gst_base::subclass::BaseTransformMode;
use gst_base::subclass::base_transform::GenerateOutputSuccess;
use gst_base::subclass::prelude::*;
use gst_video::VideoInfo;
use owlight::media::{buffer, gst_cuda, meta, pinned};
use owlight::{Backend, Device, Error, Settings, locked};

use super::session::{Done, Session};
use crate::choices::Choices;
use crate::complaints;
use crate::role::{Duty, Role};

static CAT: LazyLock<gst::DebugCategory> = LazyLock::new(|| {
    gst::DebugCategory::new("owlight", gst::DebugColorFlags::empty(), Some("Owlight"))
});

/// Taken for a stream that states no frame rate.
const USUAL_FRAME: gst::ClockTime = gst::ClockTime::from_mseconds(40);

/// What queries and properties need, and may not wait for a frame to get.
#[derive(Default)]
struct Facts {
    device: Option<Device>,
    /// The CUDA context that is in use, and one that the pipeline has offered.
    context: Option<gst_cuda::Context>,
    offered_context: Option<gst_cuda::Context>,
    frame_duration: Option<gst::ClockTime>,
    stats: meta::Stats,
}

#[derive(Default)]
pub struct Filter {
    choices: OnceLock<Mutex<Choices>>,
    facts: Mutex<Facts>,
    /// Never held while a buffer is pushed.
    session: Mutex<Option<Session>>,
}

#[repr(C)]
pub struct Class {
    parent: gst_base::ffi::GstBaseTransformClass,
    pub role: Option<&'static Role>,
}

// SAFETY: it starts with its parent's class.
unsafe impl ClassStruct for Class {
    type Type = Filter;
}

impl Filter {
    fn role(&self) -> &'static Role {
        self.obj()
            .class()
            .as_ref()
            .role
            .expect("the class is abstract, and each subclass has a role")
    }

    fn choices(&self) -> MutexGuard<'_, Choices> {
        locked(self.choices.get_or_init(|| Mutex::new(Choices::new(self.role()))))
    }

    pub fn store(&self, property: &glib::ParamSpec, value: &glib::Value) {
        let stored = self.choices().set(property, value);
        if let Err(cause) = stored {
            self.warn(format_args!("{} stays as it was: {cause}", property.name()));
        } else if matches!(property.name(), "slots" | "config") {
            self.post(gst::message::Latency::builder().src(&*self.obj()).build());
        }
    }

    pub fn recall(&self, property: &glib::ParamSpec) -> glib::Value {
        if property.name() == "stats" {
            let Facts { device, stats, .. } = &*locked(&self.facts);
            return device
                .as_ref()
                .map_or_else(
                    || gst::Structure::new_empty("stats"),
                    |device| stats.structure(device),
                )
                .to_value();
        }
        self.choices().get(property).unwrap_or_else(|| property.default_value().clone())
    }

    fn post(&self, message: gst::Message) {
        // Without a bus, nobody is listening.
        let _ = self.obj().post_message(message);
    }

    fn warn(&self, text: impl std::fmt::Display) {
        complaints::warn(&*self.obj(), text);
    }

    fn fail(&self, error: &Error) -> gst::FlowError {
        complaints::fail(&*self.obj(), error)
    }

    /// Works in the pipeline's CUDA context if it has one, and otherwise offers it Owlight's.
    fn open_device(&self, settings: &Settings) -> owlight::Result<Device> {
        let (engine, element) = (&settings.engine, self.obj());
        if engine.backend != Backend::Cpu
            && gst_cuda::is_usable()
            && locked(&self.facts).offered_context.is_none()
        {
            self.post(
                gst::message::NeedContext::builder(gst_cuda::CONTEXT_TYPE).src(&*element).build(),
            );
        }
        let offered =
            locked(&self.facts).offered_context.clone().filter(|_| engine.backend != Backend::Cpu);
        let (device, context) =
            match offered.as_ref().and_then(|context| context.device(engine.backend, engine.gpu)) {
                Some(device) => (device, offered),
                None => {
                    let device = engine.open_device()?;
                    let own = gst_cuda::Context::of(&device);
                    own.iter().for_each(|own| {
                        self.post(
                            gst::message::HaveContext::builder(own.shared().clone())
                                .src(&*element)
                                .build(),
                        )
                    });
                    (device, own)
                }
            };
        gst::info!(
            CAT,
            imp = self,
            "running on {device:?}; {}",
            device.fallback_reason().unwrap_or("as asked")
        );
        let mut facts = locked(&self.facts);
        (facts.device, facts.context) = (Some(device.clone()), context);
        Ok(device)
    }

    fn with_session<T>(
        &self,
        work: impl FnOnce(&mut Session) -> owlight::Result<T>,
    ) -> Result<T, gst::FlowError> {
        let mut guard = locked(&self.session);
        let session = guard.as_mut().ok_or(gst::FlowError::Flushing)?;
        let (before, outcome) = (session.engine.device().backend(), work(session));
        let device =
            Some(session.engine.device()).filter(|device| device.backend() != before).cloned();
        drop(guard);
        if let Some(device) = device {
            locked(&self.facts).device = Some(device.clone());
            device
                .fallback_reason()
                .inspect(|reason| self.warn(format_args!("going on with the CPU, since {reason}")));
            self.obj().reconfigure_sink();
        }
        outcome.map_err(|error| self.fail(&error))
    }

    /// Brings the engine up to date with the properties. What it cannot take is a warning.
    fn follow_choices(&self) -> Result<(), gst::FlowError> {
        let wanted = self.choices().settings().map_err(|error| self.fail(&error))?;
        let stale = self.with_session(|session| {
            let is_new =
                !Arc::ptr_eq(&std::mem::replace(&mut session.offered, wanted.clone()), &wanted);
            Ok(is_new.then(|| session.settings.clone()))
        })?;
        let Some(current) = stale else { return Ok(()) };
        let moves = (current.engine.backend, current.engine.gpu)
            != (wanted.engine.backend, wanted.engine.gpu);
        let device = moves.then(|| self.drain().map(|()| self.open_device(&wanted))).transpose()?;
        let outcome = self.with_session(|session| {
            let changed = match device {
                Some(device) => device.and_then(|device| session.move_to(&device, &wanted)),
                None => session.engine.retune(&wanted),
            };
            Ok(changed.map(|()| session.settings = wanted))
        })?;
        outcome.unwrap_or_else(|error| {
            self.warn(format_args!("the settings stay as they were: {error}"))
        });
        Ok(())
    }

    fn submit(&self, input: gst::Buffer) -> Result<(), gst::FlowError> {
        let segment = self.obj().segment().downcast::<gst::ClockTime>().ok();
        let stream_time = segment.and_then(|segment| segment.to_stream_time(input.pts()));
        // A controller may have no value for this time.
        let _ = stream_time.map(|time| self.obj().sync_values(time));
        self.follow_choices()?;
        self.with_session(|session| session.submit(input, stream_time))
    }

    fn next_output(&self, drains: bool) -> Result<Option<gst::Buffer>, gst::FlowError> {
        let (done, tracks) =
            self.with_session(|session| Ok((session.take(drains)?, session.engine.tracks())))?;
        let Some(Done { input, picture, finished, format, arrival }) = done else {
            return Ok(None);
        };
        let mut output = match picture {
            Some(mut picture) => self
                .parent_copy_metadata(&input, picture.make_mut())
                .map(|()| picture)
                .map_err(|_| gst::FlowError::Error)?,
            None => input,
        };
        locked(&self.facts).stats.record(&finished, arrival);
        if self.role().may_track() && (tracks || self.role().only_watches()) {
            let results = meta::attach(output.make_mut(), &finished, &format, self.role().name);
            if self.choices().post_messages {
                self.post_results(results, &output);
            }
        }
        Ok(Some(output))
    }

    fn post_results(&self, mut results: gst::Structure, buffer: &gst::Buffer) {
        let segment = self.obj().segment().downcast::<gst::ClockTime>().unwrap_or_default();
        results.set("timestamp", buffer.pts());
        results.set("stream-time", segment.to_stream_time(buffer.pts()));
        results.set("running-time", segment.to_running_time(buffer.pts()));
        results.set("duration", buffer.duration());
        self.post(gst::message::Element::builder(results).src(&*self.obj()).build());
    }

    /// Pushes the frames in flight. If one is refused, the rest are discarded.
    fn drain(&self) -> Result<(), gst::FlowError> {
        while let Some(buffer) = self.next_output(true)? {
            self.obj().src_pad().push(buffer).inspect_err(|_| self.flush())?;
        }
        Ok(())
    }

    fn flush(&self) {
        locked(&self.session).iter_mut().for_each(Session::flush);
    }

    fn latency(&self) -> gst::ClockTime {
        let slots = self.choices().settings().map_or(1, |settings| settings.engine.slots);
        locked(&self.facts).frame_duration.unwrap_or(USUAL_FRAME) * u64::from(slots - 1)
    }

    /// A sink that takes anything, such as `filesink`, would misread the padded rows of GPU memory.
    fn downstream_is_naive(&self) -> bool {
        let Some(peer) = self.obj().src_pad().peer() else { return false };
        let factory = peer.parent_element().and_then(|element| element.factory());
        peer.query_caps(None).is_any() && factory.is_none_or(|factory| factory.name() != "fakesink")
    }

    fn takes_gpu_memory(&self) -> bool {
        let may_use_gpu =
            self.choices().settings().is_ok_and(|settings| settings.engine.backend != Backend::Cpu);
        let Facts { device, context, .. } = &*locked(&self.facts);
        device.as_ref().map_or_else(
            || may_use_gpu && gst_cuda::is_usable(),
            |device| device.backend() == Backend::Cuda && context.is_some(),
        )
    }
}

#[glib::object_subclass]
impl ObjectSubclass for Filter {
    const NAME: &'static str = "GstOwlFilter";
    const ABSTRACT: bool = true;
    type Type = super::Filter;
    type ParentType = gst_base::BaseTransform;
    type Class = Class;
}

impl ObjectImpl for Filter {}
impl GstObjectImpl for Filter {}

impl ElementImpl for Filter {
    fn pad_templates() -> &'static [gst::PadTemplate] {
        static TEMPLATES: LazyLock<[gst::PadTemplate; 2]> =
            LazyLock::new(|| crate::elements::templates(&buffer::caps_with_gpu()));
        &*TEMPLATES
    }

    fn set_context(&self, context: &gst::Context) {
        if let Some(context) = gst_cuda::Context::from_shared(context) {
            locked(&self.facts).offered_context = Some(context);
        }
        self.parent_set_context(context);
    }

    /// The device opens early, so that a decoder upstream finds its context when it opens.
    fn change_state(
        &self,
        transition: gst::StateChange,
    ) -> Result<gst::StateChangeSuccess, gst::StateChangeError> {
        if transition == gst::StateChange::NullToReady {
            let settings = self.choices().settings();
            // What fails now is tried again at the start, when the properties are final.
            let _ = settings.and_then(|settings| self.open_device(&settings));
        }
        self.parent_change_state(transition)
    }
}

impl BaseTransformImpl for Filter {
    const MODE: BaseTransformMode = BaseTransformMode::NeverInPlace;
    const PASSTHROUGH_ON_SAME_CAPS: bool = false;
    const TRANSFORM_IP_ON_PASSTHROUGH: bool = false;

    fn start(&self) -> Result<(), gst::ErrorMessage> {
        let settings = self.choices().settings();
        let session = settings.and_then(|settings| {
            Session::new(self.role(), &self.open_device(&settings)?, settings)
        });
        let session =
            session.map_err(|error| gst::error_msg!(gst::LibraryError::Init, ("{error}")))?;
        if self.role().duty == Duty::Match && !session.engine.tracks() {
            self.warn("there is nothing to look for until `target` is set");
        }
        *locked(&self.session) = Some(session);
        locked(&self.facts).stats = meta::Stats::default();
        self.obj().set_passthrough(self.role().only_watches());
        Ok(())
    }

    fn stop(&self) -> Result<(), gst::ErrorMessage> {
        *locked(&self.session) = None;
        Ok(())
    }

    fn unit_size(&self, caps: &gst::Caps) -> Option<usize> {
        VideoInfo::from_caps(caps).ok().map(|info| info.size())
    }

    fn transform_caps(
        &self,
        direction: gst::PadDirection,
        caps: &gst::Caps,
        filter: Option<&gst::Caps>,
    ) -> Option<gst::Caps> {
        // What is flowing already stays acceptable until upstream has changed it.
        let mut possible =
            if self.takes_gpu_memory() { buffer::caps_with_gpu() } else { buffer::caps() };
        possible.merge(
            self.obj()
                .sink_pad()
                .current_caps()
                .filter(|now| now == caps)
                .unwrap_or_else(gst::Caps::new_empty),
        );
        let same = caps.intersect_with_mode(&possible, gst::CapsIntersectMode::First);
        let Some(filter) = filter else { return Some(same) };
        let agreed = filter.intersect_with_mode(&same, gst::CapsIntersectMode::First);
        let on_host = agreed.intersect_with_mode(&buffer::caps(), gst::CapsIntersectMode::First);
        let has_choice =
            direction == gst::PadDirection::Src && !on_host.is_empty() && on_host != agreed;
        Some(if has_choice && self.downstream_is_naive() { on_host } else { agreed })
    }

    fn set_caps(&self, caps: &gst::Caps, _: &gst::Caps) -> Result<(), gst::LoggableError> {
        let context = locked(&self.facts).context.clone();
        self.with_session(|session| session.negotiate(caps, context.as_ref()))
            .map_err(|_| gst::loggable_error!(CAT, "the caps are refused"))?;
        let (before, rate) = (self.latency(), VideoInfo::from_caps(caps)?.fps());
        locked(&self.facts).frame_duration = gst::ClockTime::SECOND
            .mul_div_ceil(rate.denom() as u64, rate.numer().max(1) as u64)
            .filter(|_| rate.numer() > 0);
        if self.latency() != before {
            self.post(gst::message::Latency::builder().src(&*self.obj()).build());
        }
        Ok(())
    }

    fn propose_allocation(
        &self,
        decided: Option<&gst::query::Allocation>,
        query: &mut gst::query::Allocation,
    ) -> Result<(), gst::LoggableError> {
        if self.role().only_watches() {
            // Its buffers go on, so they must suit those downstream, who may have no wishes.
            let _ = self.parent_propose_allocation(decided, query);
        } else {
            query.add_allocation_meta::<gst_video::VideoMeta>(None);
        }
        let held = self.choices().settings().map_or(1, |settings| settings.engine.slots);
        let facts = locked(&self.facts);
        facts.device.iter().for_each(|device| pinned::offer_pool(query, device, held));
        Ok(())
    }

    fn query(&self, direction: gst::PadDirection, query: &mut gst::QueryRef) -> bool {
        if query.is_serialized() {
            // Upstream asks so when it needs its buffers back. A failure shows with the next one.
            let _ = self.drain();
        }
        if let gst::QueryViewMut::Context(asked) = query.view_mut()
            && asked.context_type() == gst_cuda::CONTEXT_TYPE
            && let Some(context) = &locked(&self.facts).context
        {
            asked.set_context(context.shared());
            return true;
        }
        let is_answered = BaseTransformImplExt::parent_query(self, direction, query);
        if let gst::QueryViewMut::Latency(answer) = query.view_mut()
            && is_answered
        {
            let ((is_live, least, most), own) = (answer.result(), self.latency());
            answer.set(is_live, least + own, most.map(|most| most + own));
        }
        is_answered
    }

    fn sink_event(&self, event: gst::Event) -> bool {
        if event.type_() == gst::EventType::FlushStop {
            self.flush();
        } else if event.is_serialized() {
            // The frames that came before it go first. A failure shows with the next buffer.
            let _ = self.drain();
        }
        self.parent_sink_event(event)
    }

    /// The engine's own buffer goes downstream, so the picture is not copied again.
    fn generate_output(&self) -> Result<GenerateOutputSuccess, gst::FlowError> {
        self.take_queued_buffer().map_or(Ok(()), |input| self.submit(input))?;
        Ok(self
            .next_output(false)?
            .map_or(GenerateOutputSuccess::NoOutput, GenerateOutputSuccess::Buffer))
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
