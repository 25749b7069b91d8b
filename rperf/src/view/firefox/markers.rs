//! A wait as a marker of Firefox's format.

use fxprof_processed_profile::{
    self as firefox, CategoryHandle, Frame, FrameFlags, FrameInfo, MarkerFieldFlags,
    MarkerFieldFormat, MarkerLocations, StackHandle, StaticSchemaMarker, StaticSchemaMarkerField,
    StringHandle, ThreadHandle,
};

use crate::model::query::summary::{SampleKey, Summary};

pub struct WaitMarker {
    name: StringHandle,
    category: CategoryHandle,
    /// Its site and its waker.
    fields: [StringHandle; 2],
}

impl WaitMarker {
    /// The stack with a last frame that tells of the wait. A sample has the category of that frame.
    pub fn end_stack(
        &self,
        out: &mut firefox::Profile,
        thread: ThreadHandle,
        stack: Option<StackHandle>,
    ) -> StackHandle {
        let frame = FrameInfo {
            frame: Frame::Label(self.name),
            category_pair: self.category.into(),
            flags: FrameFlags::empty(),
        };
        let frame = out.intern_frame(thread, frame);
        out.intern_stack(thread, stack, frame)
    }

    pub fn new(
        out: &mut firefox::Profile,
        category: CategoryHandle,
        summary: &Summary,
        source: &SampleKey,
    ) -> Self {
        let name = summary
            .wait_kind(source)
            .map_or("runnable".to_owned(), |it| format!("blocked: {}", it.name()));
        let site = summary.site(source).map_or("", |site| &summary.profile[site.function].name);
        let waker = summary.profile[source.thread].waker.as_ref();
        let waker = waker.map(|it| format!("{} in {}", it.comm, it.site)).unwrap_or_default();
        Self {
            name: out.intern_string(&name),
            category,
            fields: [site, &waker].map(|it| out.intern_string(it)),
        }
    }
}

const fn field(key: &'static str, label: &'static str) -> StaticSchemaMarkerField {
    StaticSchemaMarkerField {
        key,
        label,
        format: MarkerFieldFormat::String,
        flags: MarkerFieldFlags::SEARCHABLE,
    }
}

impl StaticSchemaMarker for WaitMarker {
    const UNIQUE_MARKER_TYPE_NAME: &'static str = "Wait";
    const LOCATIONS: MarkerLocations = MarkerLocations::MARKER_CHART
        .union(MarkerLocations::MARKER_TABLE)
        .union(MarkerLocations::TIMELINE_OVERVIEW);
    const CHART_LABEL: Option<&'static str> = Some("{marker.data.site}");
    const TABLE_LABEL: Option<&'static str> = Some("{marker.data.site}");
    const FIELDS: &'static [StaticSchemaMarkerField] =
        &[field("site", "In"), field("waker", "Woken by")];

    fn name(&self, _: &mut firefox::Profile) -> StringHandle {
        self.name
    }

    fn category(&self, _: &mut firefox::Profile) -> CategoryHandle {
        self.category
    }

    fn string_field_value(&self, index: u32) -> StringHandle {
        self.fields[index as usize]
    }

    fn number_field_value(&self, _: u32) -> f64 {
        unreachable!("it has no such field")
    }
}
