import * as Effect from "effect/Effect"
import type { HttpRouter } from "effect/http/HttpRouter"
import * as Layer from "effect/Layer"
import type { Gateway } from "../../gateway/gateway.ts"
import type { ServeError } from "../../gateway/listen.ts"
import type { RouteOptions } from "./options.ts"

/** Loaded on use, so that the engine's own server starts without Effect's HTTP modules. */
export const loadRoutes = Effect.promise(() => import("./routes.ts"))

/** Adds the engine to the app's router. The app's own routes win over it, under its prefix too. */
export const routes = (options: RouteOptions = {}): Layer.Layer<never, ServeError, Gateway | HttpRouter> =>
  Layer.unwrap(Effect.map(loadRoutes, ({ routes }) => routes(options)))
