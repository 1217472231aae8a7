// The embedded engine's start-up script, and its one way to write: steps that add edges are 15 times slower.
// It holds no recommender logic, and data reaches it only as a binding.

import groovy.transform.CompileStatic
import org.apache.tinkerpop.gremlin.process.traversal.strategy.verification.ReadOnlyStrategy
import org.apache.tinkerpop.gremlin.structure.Direction
import org.apache.tinkerpop.gremlin.structure.Edge
import org.apache.tinkerpop.gremlin.structure.Element
import org.apache.tinkerpop.gremlin.structure.Graph
import org.apache.tinkerpop.gremlin.structure.T
import org.apache.tinkerpop.gremlin.structure.Vertex
import org.apache.tinkerpop.shaded.jackson.databind.DeserializationFeature
import org.apache.tinkerpop.shaded.jackson.databind.ObjectMapper

@CompileStatic
class GraphWriter {
    Graph graph
    volatile boolean writing
    ObjectMapper json = new ObjectMapper().enable(DeserializationFeature.USE_LONG_FOR_INTS)

    /** Applies the JSON that engine/disk.py makes, and describes. */
    void apply(String text) {
        writing = true // and if this fails, the engine is started again
        Map<String, List<List>> delta = json.readValue(text, Map)
        for (List row : delta.vertices) {
            Vertex vertex = find(row[0]) ?: graph.addVertex(T.id, row[0], T.label, ((String) row[1]).intern())
            describe(vertex, (Map) row[2])
        }
        for (List row : delta.drop) {
            drop(find(row[0]))
        }
        for (List row : delta.unlink) {
            Set targets = (List) row[2] as Set
            for (Edge edge : find(row[0])?.edges(Direction.OUT, row[1] as String[])?.toList()) {
                if (targets == null || edge.inVertex().id() in targets) edge.remove()
            }
        }
        for (List row : delta.edges) {
            describe(find(row[0]).addEdge(((String) row[2]).intern(), find(row[1])), (Map) row[3])
        }
        writing = false
    }

    Vertex find(Object id) {
        Iterator<Vertex> found = graph.vertices(id)
        found.hasNext() ? found.next() : null
    }

    static void describe(Element element, Map<String, Object> properties) {
        for (String key : new ArrayList<String>(element.keys())) {
            if (!properties.containsKey(key)) element.property(key).remove()
        }
        for (Map.Entry<String, Object> entry : properties.entrySet()) {
            element.property(entry.key, entry.value)
        }
    }

    static void drop(Vertex vertex) {
        if (vertex == null) return
        // Removing an edge scans the edges at both its ends, which for a hub is quadratic. So empty the hub first.
        List<Edge> edges = vertex.edges(Direction.BOTH).toList()
        vertex.metaClass.setAttribute(vertex, 'inEdges', null)
        vertex.metaClass.setAttribute(vertex, 'outEdges', null)
        edges*.remove()
        vertex.remove()
    }
}

/** Interrupts a read that is filling the heap, as its deadline would, while there is still room for others. */
@CompileStatic
class HeapGuard extends TimerTask {
    static final long ALLOWANCE = 1L << 30
    GraphWriter writer
    Map<Thread, Long> busy = [:] // each working thread, and the heap's use when its work was first seen

    void run() {
        Runtime runtime = Runtime.runtime
        long used = runtime.totalMemory() - runtime.freeMemory()
        Thread[] threads = new Thread[256]
        for (Thread thread : Arrays.copyOf(threads, Thread.enumerate(threads))) {
            if (writer.writing || thread.state != Thread.State.RUNNABLE || !thread.name.contains('-exec-')) {
                busy.remove(thread)
                continue
            }
            long start = busy.get(thread, used)
            if (used - start > Math.min(ALLOWANCE, (runtime.maxMemory() - start) >> 1)) thread.interrupt()
        }
    }
}

// No JVM outlives its owner, who holds the other end of this pipe.
Thread.startDaemon { System.in.read(); Runtime.runtime.halt(0) }

def writer = new GraphWriter(graph: graph)
new Timer(true).schedule(new HeapGuard(writer: writer), 0, 50)
return [g: graph.traversal().withStrategies(ReadOnlyStrategy.instance()), writer: writer]
