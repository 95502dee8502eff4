import { describe, expect, it } from "vitest"
import { failureClassOf, textOf } from "../../../src/index.ts"
import { startEngine } from "../../support/engine.ts"
import { styles } from "./styles.ts"
import { begin, sharedStore, stateOf } from "./support.ts"

describe.each(styles)("a deploy of %s", (_, agentOf) => {
  const undone = []
  const versionOf = (resumeVersion, earlierVersions) =>
    agentOf(
      function* (turn, { call }) {
        const compensate = call(() => undone.push(`${turn.taskId} by ${resumeVersion}`))
        yield turn.step(
          `hold ${resumeVersion}`,
          call(() => {}),
          { compensate }
        )
        yield turn.status("Held")
        yield turn.waitFor("go")
        return `version ${resumeVersion}`
      },
      { resumeVersion, earlierVersions }
    )

  const taskOf = ({ engine, run }, id) => run(engine.get({ id }))
  const said = (node, id) => expect.poll(async () => textOf(await taskOf(node, id)), { interval: 10 })

  /** A task that began under version 1, whose node has stopped. */
  const leftOver = async () => {
    const store = await sharedStore()
    const old = await startEngine(versionOf("1"), { store })
    const id = await begin(old)
    await said(old, id).toBe("Held")
    await old.runtime.dispose()
    return { store, id }
  }

  it("runs an old task on its earlier version, and a new task on the new one", async () => {
    const { store, id } = await leftOver()
    const node = await startEngine(versionOf("2", [versionOf("1")]), { store })
    const fresh = await begin(node)
    for (const taskId of [id, fresh]) await node.run(node.engine.signal(taskId, "go"))
    await said(node, id).toBe("version 1")
    await said(node, fresh).toBe("version 2")
  })

  it("compensates an old task with its earlier version's code", async () => {
    const { store, id } = await leftOver()
    const node = await startEngine(versionOf("2", [versionOf("1")]), { store })
    await node.run(node.engine.cancel({ id }))
    await expect.poll(() => undone).toContain(`${id} by 1`)
  })

  it("leaves a turn stranded until a worker of its version comes", async () => {
    const { store, id } = await leftOver()
    const node = await startEngine(versionOf("2"), { store })
    const fresh = await begin(node)
    for (const taskId of [id, fresh]) await node.run(node.engine.signal(taskId, "go"))
    await said(node, fresh).toBe("version 2")
    expect(stateOf(await taskOf(node, id))).toBe("WORKING")
    await said(await startEngine(versionOf("1"), { store }), id).toBe("version 1")
  })

  it("fails a turn that stays stranded, and not as transient", async () => {
    const { store, id } = await leftOver()
    const node = await startEngine(versionOf("2"), { store, lease: 150, limits: { strandedMillis: 100 } })
    await node.run(node.engine.signal(id, "go"))
    await said(node, id).toContain("No worker runs the version")
    expect(failureClassOf((await taskOf(node, id)).status)).toBe("internal")
  })
})
