/** An executor written for the official SDK, served by this engine. */
import { Task, TaskStatusUpdateEvent } from "@a2a-js/sdk"
import { AgentEvent, type AgentExecutor } from "@a2a-js/sdk/server"
import { fromExecutor } from "a2a-ledger/executor"
import { serve } from "a2a-ledger/promise"

const executor: AgentExecutor = {
  async execute({ taskId, contextId }, bus) {
    const message = { messageId: crypto.randomUUID(), role: "ROLE_AGENT", parts: [{ text: "Hello" }] }
    const status = { state: "TASK_STATE_COMPLETED", message }
    bus.publish(
      AgentEvent.task(Task.fromJSON({ id: taskId, contextId, status: { state: "TASK_STATE_WORKING" } }))
    )
    bus.publish(AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status })))
  },
  async cancelTask() {}
}

const greeter = fromExecutor(executor, { name: "Greeter", description: "Says hello" })
const { url } = await serve(greeter, { store: "sqlite:greeter.db", port: Number(process.env.PORT ?? 4100) })
console.log(`Listening on ${url}`)
