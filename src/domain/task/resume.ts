/**
 * What a turn that runs again keeps of its earlier runs' output.
 *
 * The output of finished steps stays, and so does all that was shown before a suspension. The rest is taken back,
 * since it will be written again, perhaps differently. A finished step's write that came after such output is taken
 * out too, and put back when the new run reaches the step: the artifact then has the order of a run without a crash.
 */
import type { Message } from "../protocol/index.ts"
import type { ArtifactUpdated, LogEvent, Suspended } from "./events.ts"
import { foldEvents } from "./evolve.ts"
import { initial, type TaskFold } from "./fold.ts"
import { artifactOf, type TaskView, withArtifact } from "./view.ts"

type Update = Omit<ArtifactUpdated, "type">

export interface Resumption {
  /** The task as the turn first found it. */
  readonly start: TaskFold
  /** To write before the agent runs. */
  readonly resets: ReadonlyArray<Update>
  /** To write when the run reaches one of the steps that each names. */
  readonly owed: ReadonlyArray<Update>
  /** The last one. `wokeEarly`: the turn was claimed again before any of its waits had ended. */
  readonly suspension: (Suspended & { readonly wokeEarly: boolean }) | undefined
  /** The status messages since then. They cannot be taken back, so they are not sent again. */
  readonly reported: ReadonlyArray<Message>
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

/** A turn's writes by version, and the artifacts that are due a reset. `events` follow version `from`. */
const writesOf = (from: number, events: ReadonlyArray<LogEvent>) => {
  const writes = new Map<number, Written>()
  const writesOfStep = new Map<string, Array<Written>>()
  // An attempt may die before it has written its resets, so they stay due until they are in the log.
  const due = new Set<string>()
  let sinceSuspension: Array<Written> = []
  let wasSuspended = false

  for (const [offset, event] of events.entries()) {
    if (event.type === "Claimed") {
      if (!wasSuspended) for (const artifactId of takeBack(writes)) due.add(artifactId)
      wasSuspended = false
      writesOfStep.clear()
    } else if (event.type === "Suspended") {
      for (const write of sinceSuspension) write.finished = true
      sinceSuspension = []
      wasSuspended = true
    } else if (event.type === "StepRecorded" || event.type === "StepFailed") {
      for (const write of writesOfStep.get(event.name) ?? []) write.finished = true
    } else if (event.type === "OutputCarried") {
      writes.set(from + offset + 1, { event: event.write, finished: true, shown: false })
    } else if (event.type === "ArtifactUpdated" && event.reset) {
      due.delete(event.artifact.artifactId)
    } else if (event.type === "ArtifactUpdated") {
      const write = { event, finished: event.restores !== undefined, shown: true }
      if (event.restores !== undefined) writes.delete(event.restores)
      writes.set(from + offset + 1, write)
      sinceSuspension.push(write)
      for (const step of event.steps ?? []) {
        if (writesOfStep.get(step)?.push(write) === undefined) writesOfStep.set(step, [write])
      }
    }
  }
  return { writes, due }
}

/** The writes that no later run of the turn would take back. */
export const finishedWrites = (from: number, events: ReadonlyArray<LogEvent>) =>
  [...writesOf(from, events).writes.values()].flatMap(({ event, finished }) => (finished ? event : []))

const outputOf = (start: TaskView, from: number, events: ReadonlyArray<LogEvent>) => {
  const { writes, due } = writesOf(from, events)
  let kept = start
  const owed: Array<Update> = []
  for (const [version, { event, shown }] of writes) {
    const { artifact, append, lastChunk, metadata, steps } = event
    if (!shown) owed.push({ artifact, append, lastChunk, metadata, steps, restores: version })
    else if (due.has(artifact.artifactId)) kept = withArtifact(kept, artifact, append)
  }
  return { resets: [...due].map((artifactId) => resetTo(kept, artifactId)), owed }
}

const endsWait = (event: LogEvent) =>
  event.type === "Answered" || (event.type === "WaitEnded" && event.outcome !== "withdrawn")

/** `log` is the whole log, with the claim of the run that is about to start. */
export const planResumption = (taskId: string, log: ReadonlyArray<LogEvent>): Resumption => {
  const turnStart = log.findLastIndex(({ type }) => type === "MessageAccepted") + 1
  const start = foldEvents(initial(taskId), log.slice(0, turnStart))
  const events = log.slice(turnStart)
  const suspendedAt = events.findLastIndex(({ type }) => type === "Suspended")
  const last = events[suspendedAt]
  const since = events.slice(suspendedAt + 1)
  const wokenBy = since.find((event) => event.type === "Claimed" || endsWait(event))
  return {
    start,
    ...outputOf(start.view, turnStart, events),
    suspension:
      last?.type === "Suspended"
        ? { ...last, wokeEarly: !last.due && wokenBy?.type === "Claimed" }
        : undefined,
    reported: since.flatMap((event) =>
      event.type === "StatusChanged" && event.status.state === "TASK_STATE_WORKING"
        ? (event.status.message ?? [])
        : []
    )
  }
}
