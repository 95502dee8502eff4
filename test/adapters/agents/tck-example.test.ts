import { expect, it } from "vitest"
import agent, { options } from "../../../examples/tck-agent.ts"
import { textOf, userMessage } from "../../../src/index.ts"
import { clientOf } from "../../application/client/support.ts"
import { listen } from "../../support/engine.ts"

it("serves the conformance kit's agent, which acts on the longest match of a message's id", async () => {
  const client = await clientOf((await listen(agent, options)).url)
  const send = (messageId) => client.send({ message: userMessage("go", { messageId }) })
  expect(textOf(await send("tck-stream-artifact-chunked-1"))).toBe("chunk-1 chunk-2")
  expect((await send("tck-artifact-file-url-1")).task.artifacts[0].parts[0]).toHaveProperty("url")
  expect(textOf((await send("tck-message-response-1")).message)).toBe("Direct message response")
})
