//! The probes on a function of the kernel or of a module.

use std::collections::BTreeMap;

use rperf_common::trace::plan::source;

use super::specs::{PREFIX, listed, probes, starts_pair};
use crate::base::error::{Error, Result};
use crate::base::spelling::nearest_and;
use crate::collect::trace::arguments::{self, Convention, SiteValue};
use crate::collect::trace::builder::TraceBuilder;
use crate::collect::trace::probe_spec::ProbeSpec;
use crate::collect::trace::{Hook, KernelFunction, globs};
use crate::model::event_list::ListedEvent;
use crate::os::btf::{self, Prototype};
use crate::symbol::table::kernel;
use crate::symbol::{Parameter, Signature};

/// The verifier checks the programs anew for each.
const MOST_FUNCTIONS: usize = 64;

/// By name, the BTF id and the prototype of each of the kernel's own functions that match.
type Described = BTreeMap<String, (u32, Prototype)>;

pub fn add(builder: &mut TraceBuilder, typed: &str, role: u32) -> Result<Vec<ProbeSpec>> {
    let (title, is_glob, mut described) =
        (format!("{PREFIX}{typed}"), globs::is_glob(typed), describe(typed)?);
    let names: Vec<String> =
        if is_glob { described.keys().cloned().collect() } else { vec![typed.into()] };
    if names.is_empty() || !is_glob && kernel::address_of_symbol(typed.as_bytes()).is_none() {
        let advice =
            "`rperf list 'func:*'` lists them; a program's own is written `func:PATH:SYMBOL`";
        let others = describe("*")?.into_keys().filter(|name| name != typed);
        return Err(Error::usage(format!("the kernel has no function `{typed}`"))
            .hint(nearest_and(typed, others, advice)));
    } else if names.len() > MOST_FUNCTIONS {
        return Err(Error::usage(format!(
            "`{title}` matches more than {MOST_FUNCTIONS} functions"
        ))
        .hint(format!("give a narrower glob; `rperf list '{title}'` shows what it matches")));
    }
    let (mut functions, mut values) = (Vec::new(), Vec::new());
    for name in names {
        let (id, prototype) = described.remove(&name).unzip();
        let in_registers = in_registers(prototype.as_ref());
        let in_trampoline =
            prototype.as_ref().map_or(in_registers.clone(), arguments::of_trampoline);
        let [trampoline_site, kprobe_site] = [&in_trampoline, &in_registers].map(|own| {
            let fields = own[..own.len() - 1].iter().filter_map(|it| it.field(source::KERNEL_TEXT));
            builder.sites.add(0, &name, &arguments::site_of(own), fields.collect())
        });
        functions.push(KernelFunction { name, id, trampoline_site, kprobe_site });
        values.extend([in_trampoline, in_registers]);
    }
    builder.hooks.push(Hook::KernelFunctions { functions, with_return: starts_pair(role) });
    builder.hooks.extend(starts_pair(role).then_some(Hook::ThreadExit));
    let mut probes = probes(&title, role, &values, source::KERNEL_TEXT);
    probes[0].is_glob = is_glob;
    Ok(probes)
}

pub fn list(typed: &str, details: bool) -> Result<Vec<ListedEvent>> {
    let entries = describe(typed)?.into_iter().map(|(name, (_, prototype))| {
        let values = details.then(|| arguments::of_trampoline(&prototype));
        listed(&name, &values.unwrap_or_default())
    });
    Ok(entries.collect())
}

fn describe(typed: &str) -> Result<Described> {
    let pattern = globs::pattern(typed)?;
    let described = btf::with(|btf| {
        let matching = btf.functions().filter(|(name, _)| pattern.matches(name));
        matching.filter_map(|(name, id)| Some((name.into(), (id, btf.prototype(id)?)))).collect()
    });
    Ok(described.unwrap_or_default())
}

/// The values as a kprobe sees them.
fn in_registers(prototype: Option<&Prototype>) -> Vec<SiteValue> {
    let signature = prototype.map(|(result, parameters)| Signature {
        result: *result,
        parameters: parameters
            .iter()
            .map(|&it| Parameter { value_type: it, register: None })
            .collect(),
        is_unconventional: false,
    });
    arguments::of_function(Convention::C, signature.as_ref())
}
