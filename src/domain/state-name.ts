import type { TaskState } from "./protocol/index.ts"

/** A state as people write it, such as `input-required`. */
export const stateName = (state: TaskState) =>
  state.slice("TASK_STATE_".length).toLowerCase().replace("_", "-")
