//! Plans compiled to a tree, whose leaves are task instances.
//!
//! The tree knows only order: it says whose turn has come, and is told who has finished. A step
//! costs the tree's depth, whatever its size.

use std::{collections::VecDeque, sync::Arc};

use windlass_spec::{Resolved, Task};

use super::table::InventoryAction;
use crate::model::{Section, TaskIndex, TaskInstance, Verb};

/// Plans, ready to execute.
#[derive(Default)]
pub(crate) struct Compiled {
    pub tree: Tree,
    pub instances: Vec<TaskInstance>,
    /// The definition of each instance.
    pub tasks: Vec<Arc<Task>>,
}

#[derive(Clone, Copy)]
struct NodeId(usize);

enum Shape {
    /// Children start in order, `max` of them at a time. A sequence has a `max` of 1.
    Par {
        max: u32,
        children: Vec<NodeId>,
        next: usize,
        active: u32,
    },
    Task(TaskIndex),
}

struct Node {
    parent: Option<NodeId>,
    shape: Shape,
}

#[derive(Default)]
pub(crate) struct Tree {
    nodes: Vec<Node>,
    leaves: Vec<NodeId>,
    due: VecDeque<TaskIndex>,
    done: bool,
}

/// Compiles `plans` to run one after another, with `actions` put in where their sections belong. A
/// name that is no plan adds nothing.
pub(crate) fn compile(
    resolved: &Resolved,
    plans: &[String],
    actions: &[(&InventoryAction, Arc<Task>)],
) -> Compiled {
    let mut out = Compiled::default();
    let mut sections =
        vec![out.actions(Section::Start, actions), out.actions(Section::Correct, actions)];
    let mut undestroyed = actions;
    for (name, plan) in plans.iter().filter_map(|name| resolved.plans.get_key_value(name)) {
        let name: Arc<str> = name.as_str().into();
        sections.push(out.level(&name, Section::Setup, None, 1, &plan.setup));
        sections.push(out.level(&name, Section::Prehook, None, 1, &plan.prehook));
        let mut phases = Vec::new();
        for phase in &plan.phases {
            let phase_name: Arc<str> = phase.name.as_str().into();
            let steps = phase.steps.iter().map(|step| {
                let place = Some((phase_name.clone(), step.name.as_str().into()));
                out.level(&name, Section::Phases, place, step.width, &step.tasks)
            });
            let steps = steps.collect();
            phases.push(out.tree.branch(phase.width, steps));
        }
        sections.push(out.tree.branch(plan.width, phases));
        sections.push(out.actions(Section::Destroy, std::mem::take(&mut undestroyed)));
        sections.push(out.level(&name, Section::Posthook, None, 1, &plan.posthook));
        sections.push(out.level(&name, Section::Finally, None, 1, &plan.finally));
    }
    sections.push(out.actions(Section::Destroy, undestroyed));
    sections.push(out.actions(Section::Lifecycle, actions));
    let root = out.tree.branch(1, sections);
    out.tree.done = out.tree.fill(root);
    out
}

impl Compiled {
    fn leaf(&mut self, instance: TaskInstance, task: &Arc<Task>) -> NodeId {
        let node = self.tree.add(Shape::Task(TaskIndex::at(self.instances.len())));
        self.tree.leaves.push(node);
        self.instances.push(instance);
        self.tasks.push(task.clone());
        node
    }

    fn actions(&mut self, section: Section, actions: &[(&InventoryAction, Arc<Task>)]) -> NodeId {
        let actions = actions.iter().filter(|(action, _)| action.section == section);
        let children = actions.map(|(action, task)| {
            self.leaf(
                TaskInstance::inventory_action(section, &action.task, task.kind, action.verb),
                task,
            )
        });
        let children = children.collect();
        self.tree.branch(1, children)
    }

    fn level(
        &mut self,
        plan: &Arc<str>,
        section: Section,
        step: Option<(Arc<str>, Arc<str>)>,
        max: u32,
        tasks: &[Arc<Task>],
    ) -> NodeId {
        let children = tasks.iter().map(|task| {
            let (plan, step, name) = (plan.clone(), step.clone(), task.name.clone());
            self.leaf(
                TaskInstance { plan, section, step, name, kind: task.kind, verb: Verb::Apply },
                task,
            )
        });
        let children = children.collect();
        self.tree.branch(max, children)
    }
}

impl Tree {
    /// The next leaf whose turn has come. Each is given once.
    pub fn next_due(&mut self) -> Option<TaskIndex> {
        self.due.pop_front()
    }

    /// Notes that a leaf, whose turn had come, is over.
    pub fn finish(&mut self, index: TaskIndex) {
        let mut node = self.leaves[index.position()];
        while let Some(parent) = self.nodes[node.0].parent {
            if let Shape::Par { active, .. } = &mut self.nodes[parent.0].shape {
                *active -= 1;
            }
            if !self.fill(parent) {
                return;
            }
            node = parent;
        }
        self.done = true;
    }

    /// Whether every leaf is over.
    pub fn is_done(&self) -> bool {
        self.done
    }

    /// Starts as many of a node's children as it has room for. True if the node is over.
    fn fill(&mut self, node: NodeId) -> bool {
        loop {
            let child = match &mut self.nodes[node.0].shape {
                Shape::Task(index) => {
                    self.due.push_back(*index);
                    return false;
                }
                Shape::Par { max, children, next, active } => match children.get(*next) {
                    Some(child) if *active < *max => {
                        *next += 1;
                        *child
                    }
                    _ => return *active == 0,
                },
            };
            if !self.fill(child)
                && let Shape::Par { active, .. } = &mut self.nodes[node.0].shape
            {
                *active += 1;
            }
        }
    }

    fn add(&mut self, shape: Shape) -> NodeId {
        self.nodes.push(Node { parent: None, shape });
        NodeId(self.nodes.len() - 1)
    }

    fn branch(&mut self, max: u32, children: Vec<NodeId>) -> NodeId {
        let id = NodeId(self.nodes.len());
        for child in &children {
            self.nodes[child.0].parent = Some(id);
        }
        self.add(Shape::Par { max: max.max(1), children, next: 0, active: 0 })
    }
}
