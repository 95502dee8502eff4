/** Turns a snapshot into the updates that a reader has missed, so that nothing reaches it twice. */
import * as Equal from "effect/Equal"
import type { Artifact, StreamResponse, Task } from "../../domain/protocol/index.ts"
import { artifactOf, type TaskView } from "../../domain/task/view.ts"

const missedOf = (artifact: Artifact, seen: Artifact | undefined) => {
  if (!seen?.parts.every((part, index) => Equal.equals(part, artifact.parts[index]))) return { artifact }
  const parts = artifact.parts.slice(seen.parts.length)
  return parts.length > 0 ? { artifact: { ...artifact, parts }, append: true } : undefined
}

/** Folding these into `seen` gives the status and artifacts of `now`. */
export const updatesBetween = (seen: TaskView, now: Task): Array<StreamResponse> => {
  const ids = { taskId: now.id, contextId: now.contextId }
  const updates = (now.artifacts ?? []).flatMap((artifact): Array<StreamResponse> => {
    const missed = missedOf(artifact, artifactOf(seen, artifact.artifactId))
    return missed ? [{ artifactUpdate: { ...ids, ...missed } }] : []
  })
  if (!Equal.equals(seen.status, now.status)) {
    updates.push({
      statusUpdate: { ...ids, status: now.status, ...(now.metadata && { metadata: now.metadata }) }
    })
  }
  return updates
}
