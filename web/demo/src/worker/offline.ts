// The client caches rows, but a reload with no server also needs the page itself. This service worker
// keeps a copy of the page's files, and uses it only when the network fails.
declare const self: ServiceWorkerGlobalScope;

const cacheName = "syncer-demo-1";
const files = ["./", "demo.js", "demo.css", "client.js", "icon.svg"].map(
  (file) => new URL(file, self.location.href).href,
);

self.addEventListener("install", (event) => {
  event.waitUntil(caches.open(cacheName).then((cache) => cache.addAll(files)));
});

self.addEventListener("fetch", (event) => {
  const { origin, pathname } = new URL(event.request.url);
  const file = origin + pathname;
  if (event.request.method !== "GET" || !files.includes(file)) return;
  event.respondWith(
    fetch(event.request).then(
      (response) => {
        event.waitUntil(keep(file, response.clone(), event.request.mode === "navigate"));
        return response;
      },
      async () => (await caches.match(file, { cacheName })) ?? Response.error(),
    ),
  );
});

async function keep(file: string, response: Response, isPage: boolean): Promise<void> {
  if (isPage && response.status < 500 && !(await response.clone().text()).includes('id="syncer-demo"')) {
    // `syncer serve` has the same default address, and the user's own page must never turn into the wiki.
    await Promise.all([self.registration.unregister(), caches.delete(cacheName)]);
  } else if (response.ok && (await caches.has(cacheName))) {
    await (await caches.open(cacheName)).put(file, response);
  }
}
