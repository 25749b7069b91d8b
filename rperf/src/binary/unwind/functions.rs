//! Function boundaries from `.eh_frame`, the only source of them in a stripped file.

use std::ops::Range;

use object::ReadRef;

use super::cfi;
use super::image::Image;

/// The functions' link-time addresses, sorted and disjoint.
pub fn function_ranges<'a>(data: impl ReadRef<'a>) -> Vec<Range<u64>> {
    let mut ranges: Vec<Range<u64>> = Vec::new();
    let Ok(image) = Image::read(data) else { return ranges };
    for (section, bases) in cfi::eh_frames(&image).into_iter().flatten() {
        let earlier = ranges.len();
        // What comes before any damage still holds.
        let _ = cfi::for_each_function(&section, &bases, |function| {
            let own = function.initial_address()..function.end_address();
            let next = ranges[..earlier].partition_point(|it| it.end <= own.start);
            let is_free = ranges[..earlier].get(next).is_none_or(|it| it.start >= own.end);
            ranges.extend((is_free && own.start != 0 && !own.is_empty()).then_some(own));
            Ok(())
        });
        ranges.sort_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| next.start < kept.end);
    }
    ranges
}
