import { type TaskState, taskStates } from "./protocol/index.ts"

/** A state as people write it, such as `input-required`. */
export const stateName = (state: TaskState) =>
  state.slice("TASK_STATE_".length).toLowerCase().replace("_", "-")

export const stateNamed = (name: string | undefined) => taskStates.find((state) => stateName(state) === name)
