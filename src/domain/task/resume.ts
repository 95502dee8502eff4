/**
 * What a turn that runs again may keep from its interrupted attempts.
 *
 * Finished steps keep their values and output. All other output is taken back, since it will be written
 * again, perhaps differently. A finished step's write that came after such output is taken out too, and put
 * back when the new attempt reaches the step: the artifact then has the order of a run without a crash.
 */
import { artifactOf, type TaskView, withArtifact } from "./view.ts"
import type { ArtifactUpdated, LogEvent, StepRecorded } from "./events.ts"
import { evolve, initial } from "./fold.ts"

type Update = Omit<ArtifactUpdated, "type">

export interface Resumption {
  readonly recorded: ReadonlyMap<string, StepRecorded>
  /** To write before the agent runs. */
  readonly resets: ReadonlyArray<Update>
  /** To write when the attempt reaches one of the steps that each names. */
  readonly owed: ReadonlyArray<Update>
  /** The task as the turn first found it. */
  readonly start: TaskView
}

interface Written {
  readonly event: ArtifactUpdated
  finished: boolean
  shown: boolean
}

/** Drops unfinished writes and hides what followed them. Returns the artifacts that this changes. */
const takeBack = (writes: Map<number, Written>) => {
  const changed = new Set<string>()
  for (const [version, write] of writes) {
    const { artifactId } = write.event.artifact
    if (!write.finished) {
      writes.delete(version)
      changed.add(artifactId)
    } else if (changed.has(artifactId)) write.shown = false
  }
  return changed
}

const resetTo = (view: TaskView, artifactId: string): Update => {
  const artifact = artifactOf(view, artifactId)
  return artifact
    ? { artifact, reset: "trimmed" }
    : { artifact: { artifactId, parts: [{ text: "" }] }, reset: "emptied" }
}

/** `log` is the whole log, up to the claim of the attempt that is about to start. */
export const planResumption = (taskId: string, log: ReadonlyArray<LogEvent>): Resumption => {
  const turnStart = log.findLastIndex((event) => event.type === "MessageAccepted") + 1
  const start = log.slice(0, turnStart).reduce(evolve, initial(taskId)).view
  const recorded = new Map<string, StepRecorded>()
  const writes = new Map<number, Written>()
  const writesOfStep = new Map<string, Array<Written>>()
  // An attempt may die before it has written its resets, so they stay due until they are in the log.
  const due = new Set<string>()

  for (const [offset, event] of log.slice(turnStart).entries()) {
    if (event.type === "Claimed") {
      for (const artifactId of takeBack(writes)) due.add(artifactId)
      writesOfStep.clear()
    } else if (event.type === "StepRecorded") {
      recorded.set(event.name, event)
      for (const write of writesOfStep.get(event.name) ?? []) write.finished = true
    } else if (event.type === "ArtifactUpdated" && event.reset) {
      due.delete(event.artifact.artifactId)
    } else if (event.type === "ArtifactUpdated") {
      const write = { event, finished: event.restores !== undefined, shown: true }
      if (event.restores !== undefined) writes.delete(event.restores)
      writes.set(turnStart + offset + 1, write)
      for (const step of event.steps ?? []) {
        if (writesOfStep.get(step)?.push(write) === undefined) writesOfStep.set(step, [write])
      }
    }
  }

  let kept = start
  const owed: Array<Update> = []
  for (const [version, { event, shown }] of writes) {
    const { artifact, append, lastChunk, metadata, steps } = event
    if (shown) kept = withArtifact(kept, artifact, append)
    else owed.push({ artifact, append, lastChunk, metadata, steps, restores: version })
  }
  return { recorded, resets: [...due].map((artifactId) => resetTo(kept, artifactId)), owed, start }
}
