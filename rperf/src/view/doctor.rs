//! What `rperf doctor` has found.

use std::io::{self, Write};

use console::style;
use serde_json::json;

use super::json::{SCHEMA, pretty};
use crate::base::text::printable;
use crate::model::doctor::Finding;

pub fn write_text(findings: &[Finding], out: &mut dyn Write) -> io::Result<()> {
    for Finding { name, works, found, remedy } in findings {
        let mark = if *works { style("ok").green() } else { style("no").red() };
        writeln!(out, "{mark}  {name:<16}{}", printable(found))?;
        if let Some(remedy) = remedy {
            writeln!(out, "{:20}to fix: {}", "", printable(remedy))?;
        }
    }
    Ok(())
}

pub fn write_json(findings: &[Finding], can_profile: bool, out: &mut dyn Write) -> io::Result<()> {
    pretty(&json!({ "schema": SCHEMA, "can_profile": can_profile, "checks": findings }), out)
}
