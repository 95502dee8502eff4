/** A group writer on a thread of its own. A commit that fails ends the thread, which leaves the write in doubt. */
import { parentPort } from "node:worker_threads"
import { type DatabaseFile, type Group, openGroupWriter } from "./groups.ts"

parentPort?.once("message", (file: DatabaseFile) => {
  const { write, close } = openGroupWriter(file, 5_000)
  parentPort?.on("message", (request: Group | "close") => {
    if (request !== "close") return parentPort?.postMessage(write(request))
    close()
    parentPort?.close()
  })
  parentPort?.postMessage("ready")
})
