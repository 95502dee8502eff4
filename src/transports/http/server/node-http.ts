/** An `import` of `node:http` reads its `WebSocket` getter, which loads all of undici: a twentieth of a start. */
export const { createServer, STATUS_CODES } = process.getBuiltinModule("node:http")
