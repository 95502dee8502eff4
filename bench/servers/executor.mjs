// The demo agent's echo, `chunks N` and `ask`, as an executor for the official SDK. It emits the same frames.
import { Role, TaskState } from "@a2a-js/sdk"
import { AgentEvent } from "@a2a-js/sdk/server"

const textPart = (value) => ({ content: { $case: "text", value }, filename: "", mediaType: "" })

export const executor = {
  async execute({ taskId, contextId, userMessage, task }, bus) {
    const statusOf = (state, message) => ({ state, message, timestamp: new Date().toISOString() })
    const report = (state, message) =>
      bus.publish(AgentEvent.statusUpdate({ taskId, contextId, status: statusOf(state, message) }))
    const write = (parts, append, lastChunk) => {
      const artifact = { artifactId: "answer", name: "", description: "", parts, extensions: [] }
      bus.publish(AgentEvent.artifactUpdate({ taskId, contextId, artifact, append, lastChunk }))
    }

    const opened = task ?? { id: taskId, contextId, artifacts: [], history: [userMessage] }
    bus.publish(
      AgentEvent.task({
        ...opened,
        status: statusOf(task ? TaskState.TASK_STATE_WORKING : TaskState.TASK_STATE_SUBMITTED)
      })
    )
    if (!task) report(TaskState.TASK_STATE_WORKING)
    const text = userMessage.parts.find(({ content }) => content.$case === "text")?.content.value ?? ""
    if (text === "ask") {
      const parts = [textPart("What should I do?")]
      const question = {
        messageId: crypto.randomUUID(),
        taskId,
        contextId,
        role: Role.ROLE_AGENT,
        parts,
        extensions: [],
        referenceTaskIds: []
      }
      return report(TaskState.TASK_STATE_INPUT_REQUIRED, question)
    }
    const [, count] = /^chunks (\d+)$/.exec(text) ?? []
    for (let index = 0; index < Number(count ?? 0); index++)
      write([textPart(`chunk-${index} `)], index > 0, false)
    write(count ? [textPart("")] : userMessage.parts, count !== undefined, true)
    report(TaskState.TASK_STATE_COMPLETED)
  },
  async cancelTask() {}
}
