//! Lists and dicts. Each function gives a new value; `tree` stores it where Sprig changes the old.

use gotmpl::Value;

use super::{Function, MANY};
use crate::template::go::arguments::{Arguments, Dict, Outcome, dict, list, text};
use crate::template::go::format::show;

pub(super) const FUNCTIONS: &[Function] = &[
    ("list", MANY, |a| Ok(copy(a.0))),
    ("tuple", MANY, |a| Ok(copy(a.0))),
    ("first", 1, |a| Ok(a.list(0)?.first().cloned().unwrap_or(Value::Nil))),
    ("last", 1, |a| Ok(a.list(0)?.last().cloned().unwrap_or(Value::Nil))),
    ("rest", 1, |a| Ok(copy(a.list(0)?.iter().skip(1)))),
    ("initial", 1, |a| Ok(copy(a.list(0)?.iter().rev().skip(1).rev()))),
    ("append", 2, |a| Ok(copy(a.list(0)?.iter().chain([a.any(1)?])))),
    ("push", 2, |a| Ok(copy(a.list(0)?.iter().chain([a.any(1)?])))),
    ("prepend", 2, |a| Ok(copy([a.any(1)?].into_iter().chain(a.list(0)?)))),
    ("concat", MANY, |a| Ok(copy(each(a, Arguments::list)?.into_iter().flatten()))),
    ("reverse", 1, |a| Ok(copy(a.list(0)?.iter().rev()))),
    ("compact", 1, |a| Ok(copy(a.list(0)?.iter().filter(|item| item.is_truthy())))),
    ("without", MANY, |a| Ok(copy(a.list(0)?.iter().filter(|item| !a.rest(1).contains(item))))),
    ("has", 2, |a| Ok(Value::Bool(a.list(1)?.contains(a.any(0)?)))),
    ("uniq", 1, |a| {
        let items = a.list(0)?;
        let firsts = items.iter().enumerate().filter(|(at, item)| !items[..*at].contains(item));
        Ok(copy(firsts.map(|(_, item)| item)))
    }),
    ("chunk", 2, |a| match a.count(0, 0)? {
        0 => Err("the size is 0".into()),
        size => Ok(list(a.list(1)?.chunks(size).map(copy))),
    }),
    ("mustSlice", 3, |a| {
        let bound = |index| a.rest(index).first().map(|_| a.count(index, 0)).transpose();
        let items = a.list(0)?;
        let part = items.get(bound(1)?.unwrap_or(0)..bound(2)?.unwrap_or(items.len()));
        part.map(copy).ok_or_else(|| "the range is outside the list".into())
    }),
    ("toStrings", 1, |a| Ok(list(words(a.any(0)?).iter().map(text)))),
    ("sortAlpha", 1, |a| {
        let mut words = words(a.any(0)?);
        words.sort();
        Ok(list(words.iter().map(text)))
    }),
    ("dict", MANY, |a| {
        let entry =
            |pair: &[Value]| (show(&pair[0]).into(), pair.get(1).cloned().unwrap_or(text("")));
        Ok(dict(a.0.chunks(2).map(entry)))
    }),
    ("get", 2, |a| Ok(a.dict(0)?.get(a.text(1)?).cloned().unwrap_or(text("")))),
    ("set", 3, |a| {
        Ok(dict(a.dict(0)?.clone().into_iter().chain([(a.text(1)?.into(), a.any(2)?.clone())])))
    }),
    ("unset", 2, |a| select(a, false)),
    ("omit", MANY, |a| select(a, false)),
    ("pick", MANY, |a| select(a, true)),
    ("hasKey", 2, |a| Ok(Value::Bool(a.dict(0)?.contains_key(a.text(1)?)))),
    ("keys", MANY, |a| {
        Ok(list(each(a, Arguments::dict)?.into_iter().flat_map(Dict::keys).map(text)))
    }),
    ("values", 1, |a| Ok(copy(a.dict(0)?.values()))),
    ("pluck", MANY, |a| {
        let key = a.text(0)?;
        Ok(copy(a.rest(1).iter().filter_map(|map| map.field(key))))
    }),
    ("dig", MANY, |a| {
        let last = a.0.len().max(3) - 1;
        let keys = (0..last - 1).map(|index| a.text(index)).collect::<Outcome<Vec<_>>>()?;
        let found = keys.into_iter().try_fold(a.any(last)?, Value::field);
        Ok(found.unwrap_or(a.any(last - 1)?).clone())
    }),
    ("merge", MANY, |a| merge_all(a, false)),
    ("mergeOverwrite", MANY, |a| merge_all(a, true)),
];

/// A list's items as text, without its nils. Anything else is one item.
pub(super) fn words(value: &Value) -> Vec<String> {
    let items = match value {
        Value::List(items) => items,
        other => std::slice::from_ref(other),
    };
    items.iter().filter(|item| **item != Value::Nil).map(show).collect()
}

fn copy<'a>(items: impl IntoIterator<Item = &'a Value>) -> Value {
    list(items.into_iter().cloned())
}

fn each<'a, T>(
    a: &Arguments<'a>,
    take: fn(&Arguments<'a>, usize) -> Outcome<T>,
) -> Outcome<Vec<T>> {
    (0..a.0.len()).map(|index| take(a, index)).collect()
}

fn select(a: &Arguments, named: bool) -> Outcome {
    let entries = a.dict(0)?.clone().into_iter();
    Ok(dict(entries.filter(|(key, _)| a.rest(1).contains(&text(key)) == named)))
}

fn merge_all(a: &Arguments, overwrite: bool) -> Outcome {
    let mut merged = a.dict(0)?.clone();
    for source in each(a, Arguments::dict)?.into_iter().skip(1) {
        merged = merge(merged, source, overwrite);
    }
    Ok(dict(merged))
}

/// An empty value gives way even without `overwrite`.
fn merge(mut target: Dict, source: &Dict, overwrite: bool) -> Dict {
    for (key, new) in source {
        let value = match (target.get(key), new) {
            (Some(Value::Map(old)), Value::Map(new)) => {
                dict(merge((**old).clone(), new, overwrite))
            }
            (Some(old), _) if old.is_truthy() && !overwrite => continue,
            (_, Value::Nil) if !overwrite => continue,
            _ => new.clone(),
        };
        target.insert(key.clone(), value);
    }
    target
}
