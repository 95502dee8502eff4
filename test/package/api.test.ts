import { globSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs"
import { join } from "node:path"
import { API, SymbolFlags } from "typescript/unstable/sync"
import { expect, it, onTestFinished } from "vitest"
import manifest from "../../package.json" with { type: "json" }
import { root, spawnNode } from "../support/process.ts"

it("describes every export of every entry point", () => {
  const compiler = new API({ cwd: root })
  onTestFinished(() => compiler.close())
  const [{ checker, program }] = compiler
    .updateSnapshot({ openProjects: [join(root, "tsconfig.json")] })
    .getProjects()

  const exportsOf = (module, prefix) =>
    checker.getExportsOfModule(module).flatMap((symbol) => {
      const name = prefix + symbol.name
      const target = symbol.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(symbol) : symbol
      if (target.flags & SymbolFlags.ValueModule) return exportsOf(target, `${name}.`)
      return { name, text: checker.getDocumentationCommentOfSymbol(target) }
    })

  const all = Object.entries(manifest.exports).flatMap(([entry, target]) => {
    const source = target["a2a-ledger-source"]
    return source
      ? exportsOf(checker.getSymbolAtLocation(program.getSourceFile(join(root, source))), `${entry} `)
      : []
  })
  expect(all.map(({ name }) => name)).toEqual(expect.arrayContaining([". Agent.make", "./promise serve"]))
  expect(all.filter(({ text }) => !text).map(({ name }) => name)).toEqual([])
})

/** An example without imports is a few lines from an agent or an app. These are the names around it. */
const surroundings = `
import { layer } from "a2a-ledger/sqlite"
import { cancelTasks, erase, halt, retryTask, retryTasks } from "a2a-ledger/operator"
import { Console, Effect, Stream } from "effect"
const store = layer({ filename: "tasks.db" })
declare const taskId: string, id: string, order: any, event: any, pay: any, refund: any, sql: any`

const programOf = (example) => {
  if (example.startsWith("import ")) return example
  return example.includes("yield*")
    ? `${surroundings}
      declare const turn: import("a2a-ledger").Turn, engine: import("a2a-ledger").EngineService
      Effect.gen(function* () {\n${example}})`
    : `${surroundings}
      declare const turn: import("a2a-ledger/promise").AsyncTurn, engine: import("a2a-ledger/promise").PromiseEngine
      ${example}`
}

it("compiles every @example", async () => {
  // Inside the package, so that "a2a-ledger" resolves to it.
  const folder = join(root, ".snippets-api")
  mkdirSync(folder, { recursive: true })
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }))

  const examples = globSync("src/**/*.ts", { cwd: root }).flatMap((path) =>
    Array.from(
      readFileSync(join(root, path), "utf8").matchAll(/@example\n(.*?)^ *\*\//gms),
      ([, lines], index) => ({
        name: `${path.replace(/\W/g, "-")}-${index}.ts`,
        code: lines.replace(/^ *\* ?/gm, "")
      })
    )
  )
  expect(examples.length).toBeGreaterThan(20)
  for (const { name, code } of examples) writeFileSync(join(folder, name), programOf(code))
  writeFileSync(
    join(folder, "tsconfig.json"),
    JSON.stringify({
      extends: "../tsconfig.json",
      compilerOptions: { noUnusedLocals: false },
      include: ["*.ts"]
    })
  )
  const compiler = spawnNode([join(root, "node_modules/.bin/tsc"), "-p", folder])
  expect(await compiler.exited, compiler.output.stdout).toBe(0)
})
